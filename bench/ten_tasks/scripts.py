"""What the scripts of every server have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from ten_tasks.conversation import Conversation
from ten_tasks.statements import Task
from ten_tasks.workplace import Workplace


class Scripts(ABC):
    """A server's way to do each task is the method with the task's name."""

    name: str
    has_batches = True

    def __init__(self, talk: Conversation, shop_url: str, batching: bool) -> None:
        self.talk, self.shop_url, self.batching = talk, shop_url, batching

    @staticmethod
    @abstractmethod
    def command(binary: str, peers: Path, place: Workplace) -> list[str]: ...

    @abstractmethod
    def flush(self) -> object:
        """Sends the calls that were held back for a batch."""

    @classmethod
    def script(cls, task: Task) -> Callable[["Scripts"], None] | None:
        return getattr(cls, task.name.replace("-", "_"), None)
