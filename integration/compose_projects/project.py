"""Lays out a random project: its files, and how they include, extend and override each other."""

import itertools
import os
from random import Random

from compose_projects.settings import ENVIRONMENT_FILES, GRANTS, NETWORKS, VOLUMES, Settings
from compose_projects.variables import environment_file, variables_file
from compose_projects.yaml_text import MERGE_KEY, Tagged, to_yaml

MAIN_NAMES = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"]
MAX_DEPTH = 2


class ProjectWriter:
    """In the methods, `base` is the folder from which a file's relative paths start."""

    def __init__(self, seed):
        self.random = Random(seed)
        self.settings = Settings(self.random)
        self.numbers = itertools.count(1)

    def chance(self, probability):
        return self.random.random() < probability

    def new_name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def prepare_folder(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in ENVIRONMENT_FILES:
            (folder / name).write_text(environment_file(self.random))
        (folder / "raw.env").write_text("ALPHA=\"$kept\" # too\n# A comment\nGAMMA='raw'\n")
        return folder

    def same_or_new_folder(self, base):
        if self.chance(0.3):
            return base
        return self.prepare_folder(base / self.new_name("folder"))

    def write_yaml(self, path, documents):
        path.write_text(to_yaml(documents, flow_style=self.chance(0.3)))

    def tagged_settings(self):
        """Returns settings of which some replace or remove what an earlier file has set."""
        settings = self.settings.some()
        for key, value in settings.items():
            if self.chance(0.12):
                settings[key] = Tagged("!reset", self.random.choice([None, [], {}]))
            elif self.chance(0.15) and isinstance(value, (list, dict, str)):
                settings[key] = Tagged("!override", value)
            elif self.chance(0.3) and key == "environment" and isinstance(value, dict):
                value[self.random.choice(list(value))] = Tagged("!reset", None)
        return settings

    def write_extended_file(self, base, depth):
        """Returns the value of an `extends` that names a service in a new file."""
        folder = self.same_or_new_folder(base)
        path = folder / f"{self.new_name('common')}.yaml"
        document = self.new_services(folder, depth + 1)
        self.write_yaml(path, [document])
        service = self.random.choice(list(document["services"]))
        return {"file": os.path.relpath(path, base), "service": service}

    def new_services(self, base, depth):
        """Returns a document that defines new services."""
        anchors = [self.settings.some(), self.settings.some()]
        services = {}
        for _ in range(self.random.randint(1, 3)):
            service = {"image": self.settings.text("IMAGE")}
            if self.chance(0.25):
                service[MERGE_KEY] = self.random.choice([anchors[0], list(anchors)])
            if services and self.chance(0.3):
                sibling = self.random.choice(list(services))
                service["extends"] = self.random.choice([sibling, {"service": sibling}])
            elif depth < MAX_DEPTH and self.chance(0.25):
                service["extends"] = self.write_extended_file(base, depth)
            service.update(self.tagged_settings())
            services[self.new_name("service")] = service
        return {"x-anchors": anchors, "services": services}

    def override(self, names, base):
        """Returns a document that changes some of the named services."""
        services = {}
        for name in self.random.sample(names, self.random.randint(1, min(3, len(names)))):
            services[name] = self.tagged_settings()
            if self.chance(0.1):
                services[name]["extends"] = self.write_extended_file(base, MAX_DEPTH)
            elif self.chance(0.05):
                replacement = {"image": "replaced", **self.settings.some()}
                services[name] = Tagged("!override", replacement)
        document = {"services": services}
        if self.chance(0.2):
            document["volumes"] = {self.random.choice(VOLUMES): self.settings.declared_volume()}
        return document

    def write_include(self, base, depth):
        """Returns an item of `include`, and the names of the services that it brings."""
        folder = self.same_or_new_folder(base)
        path = folder / f"{self.new_name('included')}.yaml"
        item = {"path": os.path.relpath(path, base)}
        if self.chance(0.3):
            folder = self.same_or_new_folder(base)
            item["project_directory"] = os.path.relpath(folder, base)
        if folder != base and self.chance(0.6):
            (folder / ".env").write_text(variables_file(self.random))
        if self.chance(0.3):
            env_files = [f"{self.new_name('variables')}.env" for _ in range(2)]
            for name in env_files:
                (base / name).write_text(variables_file(self.random))
            item["env_file"] = self.random.choice([env_files, env_files[0]])

        documents, names = self.main_documents(folder, depth + 1)
        self.write_yaml(path, documents)
        if self.chance(0.3):
            override = base / f"{self.new_name('changes')}.yaml"
            self.write_yaml(override, [self.override(names, folder)])
            item["path"] = [item["path"], override.name]
        has_short_form = len(item) == 1 and isinstance(item["path"], str)
        return (item["path"] if has_short_form else item), names

    def main_documents(self, base, depth):
        """Returns the documents of a project's first file, and the names of its services."""
        document = self.new_services(base, depth)
        names = list(document["services"])
        while depth < MAX_DEPTH and self.chance(0.35):
            item, included = self.write_include(base, depth)
            document.setdefault("include", []).append(item)
            names += included
            if self.chance(0.3):
                document["services"][self.random.choice(included)] = self.tagged_settings()
        documents = [document]
        if self.chance(0.2):
            documents.append(self.override(names, base))
        return documents, names

    def write(self, folder):
        self.prepare_folder(folder)
        (folder / ".env").write_text(variables_file(self.random))
        documents, names = self.main_documents(folder, depth=0)
        first = documents[0]
        first["volumes"] = {name: self.settings.declared_volume() for name in VOLUMES}
        first["networks"] = {name: self.settings.declared_network() for name in NETWORKS}
        for section in ("secrets", "configs"):
            first[section] = {name: self.settings.declared_grant() for name in GRANTS}
        if self.chance(0.3):
            sharing = self.settings.shared_with(self.random.choice(names))
            first["services"]["sharer"] = {"image": "sharer", **self.settings.some(), **sharing}
        if self.chance(0.3):
            first["name"] = "named-${PORT_SET}"
        main = self.random.choice(MAIN_NAMES)
        self.write_yaml(folder / main, documents)
        if self.chance(0.6):
            override = folder / main.replace(".", ".override.")
            self.write_yaml(override, [self.override(names, folder)])
        if self.chance(0.6):
            return []

        files = [main]
        for _ in range(self.random.randint(0, 2)):
            path = self.same_or_new_folder(folder) / f"{self.new_name('extra')}.yaml"
            self.write_yaml(path, [self.override(names, folder)])
            files.append(os.path.relpath(path, folder))
        if self.chance(0.7):
            return files
        with open(folder / ".env", "a") as env_file:
            env_file.write(f"COMPOSE_FILE={':'.join(files)}\n")
        return []


def write_project(folder, seed):
    """Fills the folder. Returns the files to name with -f, or none if Compose is to find them."""
    return ProjectWriter(seed).write(folder)
