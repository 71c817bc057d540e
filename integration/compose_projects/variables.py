"""Random variables: the files that set them, and the references that use them.

Each kind of value has four variables. KIND_SET always has a value, KIND_EMPTY is always empty,
KIND_UNSET is never set, and any file may set KIND_MAYBE. So a reference can be chosen that gives a
valid value whichever files are read.
"""

VALUES = {
    "FLAG": ["true", "false", "True", "FALSE", "yes", "no", "on", "off"],
    "SIZE": ["64m", "1g", "512M", "1.5g", "2GB", "300000k", "268435456", "128mb"],
    "CPUS": ["0.5", "1", "2", "0.25", "1.5"],
    "COUNT": ["64", "100", "4096", "50000"],
    "USER": ["root", "0", "1000", "1000:1000", "0:0", "app", "nobody:nogroup"],
    "IMAGE": ["nginx", "redis:7", "postgres:16-alpine", "ghcr.io/acme/app:latest"],
    "SOURCE": ["/var/run/docker.sock", "/", "/etc", "/srv/data", "./data", "../up", ".", "~/.ssh",
               "./a/../b", "/run/podman/podman.sock"],
    "ADDRESS": ["127.0.0.1", "0.0.0.0", "192.0.2.7"],
    "PORT": ["80", "443", "2375", "5432", "8080"],
    "CAPABILITY": ["SYS_ADMIN", "NET_ADMIN", "ALL", "all", "CAP_SYS_PTRACE", "chown"],
    "NETWORK": ["host", "none", "bridge"],
    "RUNTIME": ["runc", "runsc", "kata"],
    "TEXT": ["plain", "two words", "a=b", "x:y", "a#b", "1", "café"],
}

# The names that services have in their environments. Some are also the project's variables.
ENVIRONMENT_NAMES = ["ALPHA", "BETA", "GAMMA", "DB_PASSWORD", "lower.case", "TEXT_SET",
                     "TEXT_MAYBE", "TEXT_EMPTY"]

# What can follow the equals sign in an env file.
ENV_FILE_VALUES = [
    "", "plain", "  padded  ", "value # comment", "value#kept", "#first", "'single $TEXT_SET'",
    '"double $TEXT_SET"', '"quoted" # comment', r'"tab\tline\nquote\" slash\\ dollar\$TEXT_SET"',
    r"'it\'s \n'", r"bare\n", '"two\nlines"', "'two\nlines'", "$$escaped", "${ALPHA:-no alpha}",
    "${BETA-no beta}", "${TEXT_MAYBE:-none}/${GAMMA:+gamma}", "in\"side'", r'"\0101 \q"', "5$",
    "${TEXT_UNSET}", '{"json": [1, 2]}',
]


def reference(random, kind):
    """Returns text that Compose turns into a value of that kind."""
    value = random.choice(VALUES[kind])
    return random.choice([
        f"${kind}_SET",
        f"${{{kind}_SET}}",
        f"${{{kind}_SET:?it is required}}",
        f"${{{kind}_SET?it is required}}",
        f"${{{kind}_SET:+{value}}}",
        f"${{{kind}_EMPTY+{value}}}",
        f"${{{kind}_MAYBE:-{value}}}",
        f"${{{kind}_MAYBE-{value}}}",
        f"${{{kind}_EMPTY:-{value}}}",
        f"${{{kind}_UNSET:-${{{kind}_MAYBE:-{value}}}}}",
        f"${{{kind}_UNSET-${kind}_SET}}",
        f"${{{kind}_EMPTY-unused}}{value}",
        f"${{{kind}_EMPTY:+unused}}{value}",
        f"${{{kind}_UNSET+unused}}{value}",
        f"${{{kind}_EMPTY?it is required}}{value}",
    ])


def value_or_reference(random, kind):
    if random.random() < 0.4:
        return reference(random, kind)
    return random.choice(VALUES[kind])


def assignment(random, name, value):
    form = random.choice(["{}={}", "{}={}", "export {}={}", "{} = {}", "  {}={}", "{}: {}"])
    return form.format(name, value)


def variable_line(random, name, kind, may_refer):
    if may_refer and random.random() < 0.3:
        value = random.choice([f"${{{kind}_SET}}", f'"${kind}_SET"'])
    else:
        form = random.choice(["{}", "'{}'", '"{}"', "{} # comment", '"{}" # comment'])
        value = form.format(random.choice(VALUES[kind]))
    return assignment(random, name, value)


def join_lines(random, lines):
    line_end = random.choice(["\n", "\n", "\r\n", "\n\n# A comment's \"quotes\n"])
    byte_order_mark = random.choice(["", "", "", "\ufeff"])
    return byte_order_mark + line_end.join(lines) + line_end


def variables_file(random):
    """Returns the text of a project's .env, or of an include's env_file."""
    lines = []
    for kind in VALUES:
        lines.append(variable_line(random, f"{kind}_SET", kind, may_refer=False))
        lines.append(assignment(random, f"{kind}_EMPTY", random.choice(["", "''", '""'])))
        for _ in range(random.choice([0, 0, 1, 2])):
            lines.append(variable_line(random, f"{kind}_MAYBE", kind, may_refer=True))
    if random.random() < 0.5:
        lines.append(assignment(random, "BETA", random.choice(ENV_FILE_VALUES)))
    return join_lines(random, lines)


def environment_file(random):
    """Returns the text of a service's env_file."""
    lines = []
    for name in random.choices(ENVIRONMENT_NAMES, k=random.randint(1, 5)):
        if random.random() < 0.15:
            lines.append(name)
        else:
            lines.append(assignment(random, name, random.choice(ENV_FILE_VALUES)))
    return join_lines(random, lines)
