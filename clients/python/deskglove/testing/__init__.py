"""What a GUI test uses: the `desktop` fixture's type, its windows and controls, and assertions that retry."""

from .apps import App
from .assertions import expect
from .desktop import Desktop
from .failures import AppError, CheckFailed, ToolError
from .windows import Locator, Window

__all__ = ["App", "AppError", "CheckFailed", "Desktop", "Locator", "ToolError", "Window", "expect"]
