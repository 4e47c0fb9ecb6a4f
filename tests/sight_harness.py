"""The models for text recognition, which other tests' servers do not have."""

import os
from pathlib import Path

CONSOLE = 1


def models():
    """`cargo xtask test` fetches them."""
    return Path(os.environ["OCR_MODELS"])


def with_models():
    return {"DESKGLOVE_OCR_MODELS": str(models())}


def shows(part, **more):
    """The condition that a window shows this text."""
    return {"kind": "control_exists", "name_contains": part, **more}
