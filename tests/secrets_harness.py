"""Makes passwords, and looks for them in all that a server gives out."""

import json
import random
import string
import zipfile

# A password has these at both ends, and no escape changes them. So they give it away in any spelling.
END_CHARS = 6


def passwords(seed):
    """Endless. Each has characters that a URL, a page, JSON or Markdown would escape."""
    chance = random.Random(seed)
    while True:
        start, end = ("".join(chance.choices(string.ascii_lowercase + string.digits, k=END_CHARS)) for _ in range(2))
        yield start + "".join(chance.choices("\"'&<>%_*[]/\\+=#@", k=3)) + end


def leaks(secrets, text):
    """The routes whose passwords show in `text`, each with what stands around it."""
    ends = [(route, end) for route, secret in secrets.items() for end in (secret[:END_CHARS], secret[-END_CHARS:])]
    return {route: text[max(text.find(end) - 200, 0) :][:300] for route, end in ends if end in text}


def exports(desk, folder):
    """The text of the task's evidence, and of its recording."""
    desk("vm_evidence", host_path=str(folder / "proof.zip"))
    desk("vm_evidence", host_path=str(folder / "recording.toml"))
    with zipfile.ZipFile(folder / "proof.zip") as proof:
        reports = [proof.read(name).decode() for name in proof.namelist() if not name.endswith(".png")]
    assert len(reports) == 3
    return "\n".join([*reports, (folder / "recording.toml").read_text()])


class Listener:
    """Makes calls on a desktop, and keeps each answer."""

    def __init__(self, desk):
        self.desk, self.answers, self.tools = desk, [], set()

    def attempt(self, tool, **arguments):
        self.tools.add(tool)
        self.answers.append(self.desk.attempt(tool, **arguments))
        return self.answers[-1]

    def __call__(self, tool, **arguments):
        result = self.attempt(tool, **arguments)
        assert not result.is_error, result
        return result

    @property
    def text(self):
        return json.dumps(self.answers)
