"""Writes YAML that kubectl, and so `load_manifest`, reads back as the same values."""

from typing import Any

import yaml

from kubesweep.manifest.scalars import resolve


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML alone leaves y and 1e-4 bare, and lets the rarer line breaks through, which a reader then folds.
        misread = resolve(text) != text or not text.replace("\n", "").isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if misread else "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def to_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)
