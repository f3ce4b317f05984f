"""The one reader of users' YAML, which guesses no type that would change what was typed.

YAML 1.1 reads `on` as true, `2024_01` as 202401 and `025` as 21. Here a value is a number only if
that number prints as it was written. The rest stays text, for the config's schema to convert.
"""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from lbmlib.io.files import PathLike

MERGE = "tag:yaml.org,2002:merge"
INFINITIES = {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                fault = f"the key '{key.value}' is repeated" if key.id == "scalar" else "a bad key"
                raise yaml.MarkedYAMLError(problem=fault, problem_mark=key.start_mark)
            if key.tag != MERGE:
                seen.add(key.value)
                key.tag = self.DEFAULT_SCALAR_TAG
        return node

    def construct_as_typed(self, node: yaml.Node) -> str | float:
        for kind in int, float:
            with suppress(ValueError):
                if repr(number := kind(node.value)) == node.value:
                    return number
        return INFINITIES.get(node.value.lower()) or node.value


for _tag in "bool", "int", "float", "timestamp", "value":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_as_typed)


def parse_yaml(content: Any, source: object) -> Any:
    """The data in a text or a binary file. `source` names it in an error."""
    try:
        return yaml.load(content, _Loader)
    except yaml.reader.ReaderError as error:
        raise ValueError(f"{source} is not UTF-8 text ({error.reason}): save it so") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{source} is not valid YAML: {error}") from None


def read_yaml(path: PathLike) -> dict[str, Any]:
    """The keys and values in a file."""
    try:
        with Path(path).open("rb") as file:
            content = parse_yaml(file, path)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path} should hold keys and values, such as `study: mine`")
    return content
