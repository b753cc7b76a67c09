"""Keeps compiled templates on disk, since compiling them is most of a report's time."""

from contextlib import suppress

import jinja2
from jinja2.bccache import Bucket

from shared.base.build import SHOWN_DIGITS, build_id
from shared.base.cache import cache_root


class TemplateCache(jinja2.FileSystemBytecodeCache):
    """A damaged file or a full disk costs the time to compile, and never the report."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def template_cache() -> TemplateCache | None:
    # Jinja would notice a change to a template, but not to its options or to Jinja itself.
    names = f"template-{build_id()[:SHOWN_DIGITS]}-{jinja2.__version__}-%s"
    return TemplateCache(str(root), names) if (root := cache_root()) else None
