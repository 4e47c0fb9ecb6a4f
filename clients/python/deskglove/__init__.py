"""A client for a deskglove server."""

from .client import Deskglove
from .errors import DeskgloveError, TransportError
from .tree import Control, find_controls, parse_controls

__all__ = ["Control", "Deskglove", "DeskgloveError", "TransportError", "find_controls", "parse_controls"]
