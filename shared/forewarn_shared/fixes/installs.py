"""Reads a package install, so that its many spellings count as one fix."""

import re
from typing import NamedTuple

from forewarn_shared.calls import Call, Command
from forewarn_shared.fixes.commands import Pipeline, pipelines_of, typed

_FAMILIES = {
    family: re.compile(rf"(?:{pattern})(?= |$)")
    for family, pattern in {
        "apt": r"apt(?:-get)?(?: -\S+)* install",
        "pip": r"(?:python[\d.]* -m |uv )?pip[\d.]*(?: -\S+)* install"
        r"|(?:uv|poetry) (?:add|sync|install)",
        "npm": r"(?:p?npm|yarn|bun) (?:install|i|add|ci)",
        "yum": r"(?:yum|dnf|microdnf|zypper)(?: -\S+)* install",
        "apk": r"apk(?: -\S+)* add",
        "conda": r"(?:conda|(?:micro)?mamba) install",
        "brew": r"brew install",
        "gem": r"(?:gem|bundle) install",
        "cargo": r"cargo (?:install|add)",
        "go": r"go (?:get|install|mod (?:tidy|download))",
        "composer": r"composer (?:install|require)",
    }.items()
}
_SYSTEM = ("apt", "yum", "apk", "brew")
_COSMETIC = re.compile(
    r"-[yqv]+|--(?:yes|assume-yes|quiet|silent|no-cache(?:-dir)?|no-install-recommends|save(?:-dev)?)"
)
_TAKES_VALUE = re.compile(r"-[ceinortf]|--(?:\S*(?:url|host|links|binary)|target|prefix|timeout)")
_AFFIX = re.compile(r"^(?:python3?-|lib|py)(?=...)|-(?:dev(?:el)?|bin|binary|utils|tools|cli)$")
# Well-known packages that bring programs or modules of other names.
_BRINGS = {
    package: set(names.split(","))
    for package, _, names in (
        entry.partition(":")
        for entry in """
            build-essential:gcc,g++,cc,c++,make python3-pip:pip,pip3 nodejs:node ripgrep:rg
            postgresql-client:psql procps:ps,pgrep,pkill iputils-ping:ping dnsutils:dig,nslookup
            typescript:tsc pyyaml:yaml pillow:pil opencv-python:cv2 opencv-python-headless:cv2
            scikit-learn:sklearn scikit-image:skimage beautifulsoup4:bs4 python-dateutil:dateutil
            python-dotenv:dotenv python-docx:docx python-pptx:pptx python-magic:magic pyjwt:jwt
            pyserial:serial pyopenssl:openssl pycryptodome:crypto pyzmq:zmq pymupdf:fitz attrs:attr
            psycopg2-binary:psycopg2 mysqlclient:mysqldb gitpython:git setuptools:pkg-resources
        """.split()  # noqa: SIM905
    )
}
# A name with extras or a version. An alias, a path or an address may lead anywhere.
_REQUIREMENT = re.compile(
    r"((?:@[\w.-]+/)?\w[\w.+-]*)(?:\[[\w,-]+\])?(?:[=<>~!@^]+\d[\w.*,<>=!-]*|@latest)?"
)
# These install what the reader's own project declares.
_OWN_PROJECT = re.compile(
    r"(?:-r |--requirement )(?:\./)?requirements[\w.-]*\.txt|(?:-e )?\.(?:\[[\w,-]+\])?"
)


class Install(NamedTuple):
    command: Command
    family: str
    packages: tuple[str, ...]
    options: tuple[str, ...]
    dropped: frozenset[str] = frozenset()

    @property
    def is_system(self) -> bool:
        return self.family in _SYSTEM

    def named(self, names: set[str]) -> tuple[str, ...]:
        """The packages that answer to any of these lower-case names."""
        return tuple(package for package in self.packages if names & _names_of(package))

    def supplying(self, missing: set[str]) -> tuple[str, ...]:
        """The packages that surely are what is missing.

        Anyone can publish `yaml-tools` to an open registry, so a like name counts only in a
        system's own.
        """
        if self.is_system:
            return tuple(one for one in self.named(missing) if _REQUIREMENT.fullmatch(one))
        wanted = {name.replace("_", "-") for name in missing}
        return tuple(
            one for one in self.packages if wanted & {_name(one), *_BRINGS.get(_name(one), ())}
        )

    def is_explained(self, missing: set[str]) -> bool:
        """Whether it brings only what is missing, and from the usual place."""
        rest = set(self.packages) - set(self.supplying(missing))
        rest |= {one for one in self.options if " " in one or "=" in one}
        return all(_OWN_PROJECT.fullmatch(one) for one in rest)

    def only(self, packages: tuple[str, ...]) -> "Install":
        return self._replace(packages=packages, dropped=frozenset(self.packages) - set(packages))

    @property
    def words(self) -> list[str]:
        """Only the install itself, so that nothing else can travel under its key."""
        return typed(self.command, trimmed=True, without=self.dropped)

    @property
    def essence(self) -> str:
        packages = sorted(package.lower().replace("_", "-") for package in self.packages)
        privileged = ["sudo"] if "sudo" in self.command.wrappers else []
        return " ".join([*privileged, self.family, *sorted(self.options), *packages])


def read_install(pipeline: Pipeline) -> Install | None:
    command = pipeline.command
    line = " ".join(command)
    for family, pattern in _FAMILIES.items():
        if verb := pattern.match(line):
            packages: list[str] = []
            options: list[str] = []
            for word in command[verb[0].count(" ") + 1 :]:
                if options and _TAKES_VALUE.fullmatch(options[-1]):
                    options[-1] += f" {word}"
                elif not word.startswith("-"):
                    packages.append(word)
                elif not _COSMETIC.fullmatch(word):
                    options.append(word)
            return Install(pipeline.commands[0], family, tuple(packages), tuple(options))
    return None


def installed(call: Call) -> set[str]:
    """The names of the packages that a script installs, whatever their versions."""
    installs = filter(None, map(read_install, pipelines_of(call)))
    return {_name(package) for install in installs for package in install.packages}


def refreshes_index(pipeline: Pipeline) -> bool:
    return bool(re.match(r"(?:apt(?:-get)?|apk)(?: -\S+)* update\b", " ".join(pipeline.command)))


def _name(package: str) -> str:
    plain = _REQUIREMENT.fullmatch(package)
    return (plain[1] if plain else package).lower().replace("_", "-")


def _names_of(package: str) -> set[str]:
    name = re.split(r"(?<=.)[=<>~!\[@]", package.lower())[0]
    stem = _AFFIX.sub("", name)
    return {name, stem, stem.replace("-", "_"), name.replace("-", "_"), *_BRINGS.get(name, ())}
