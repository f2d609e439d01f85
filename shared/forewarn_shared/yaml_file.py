"""Reads the YAML that people type: rules, a topology, LoopGuard's settings."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from forewarn_shared.errors import InvalidInput

_LARGEST = 2_000_000
_TEXT, _NULL = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"
# YAML takes these for letters, though whoever pasted them saw a space, or a pair of quotes.
_NO_BREAK = re.compile("[\u00a0\u2007\u202f]")
_CURLY = re.compile("[\u201c\u201e]([^\u201c\u201d]*)[\u201d\u201c]|\u2018([^\u2018\u2019]*)\u2019")


def read_yaml(path: Path, texts: Collection[str] = ()) -> object:
    """The values of keys in `texts` are read as typed, so `1.10` and `no` stay what they are."""
    import yaml

    class Loader(yaml.SafeLoader):
        def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
            node = super().compose_scalar_node(anchor)
            if node.style is None and (quoted := _CURLY.fullmatch(node.value)):
                node.value = quoted[1] or quoted[2] or ""
            return node

        def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
            node, seen = super().compose_mapping_node(anchor), set()
            for place, (key, value) in enumerate(node.value):
                if not isinstance(key, yaml.ScalarNode):
                    continue
                # YAML keeps the last of two equal keys, which would drop the first unseen.
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
                seen.add(key.value)
                if key.value in texts and isinstance(value, yaml.ScalarNode) and value.tag != _NULL:
                    node.value[place] = key, yaml.ScalarNode(_TEXT, value.value.strip())
            return node

    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST + 1)
        if len(data) > _LARGEST:
            raise InvalidInput(f"{path} is larger than {_LARGEST:,} bytes")
        text = _NO_BREAK.sub(" ", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InvalidInput(f"{path} is not text in UTF-8 or UTF-16") from None
    try:
        # JSON may be indented with tabs, which YAML forbids.
        as_json = text.lstrip().startswith(("{", "["))
        return yaml.load(text.replace("\t", " ") if as_json else text, Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise InvalidInput(f"{path} is not valid YAML: {reason:.300}") from None
