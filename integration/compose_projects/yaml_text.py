"""Writes YAML with what Compose files use beyond plain data: tags, merge keys and bare scalars."""

from dataclasses import dataclass

import yaml


@dataclass
class Tagged:
    """A value with a tag, such as !reset."""

    tag: str
    value: object


class Bare(str):
    """A scalar that is written without quotes, so that the reader decides on its type."""


MERGE_KEY = Bare("<<")


class Dumper(yaml.SafeDumper):
    """As PyYAML always does, this gives an anchor to a list or a mapping that is used twice."""

    def represent_tagged(self, tagged):
        node = self.represent_data(tagged.value)
        node.tag = tagged.tag
        return node

    def represent_bare(self, text):
        tag = self.resolve(yaml.ScalarNode, text, (True, False))
        return self.represent_scalar(tag, str(text))


Dumper.add_representer(Tagged, Dumper.represent_tagged)
Dumper.add_representer(Bare, Dumper.represent_bare)


def to_yaml(documents, flow_style):
    """With `flow_style`, the innermost lists and mappings are written in brackets."""
    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False, width=1000,
                         default_flow_style=None if flow_style else False)
