"""VNC servers that misbehave on purpose, and a relay that cuts a connection. Each keeps its own record."""

import contextlib
import select
import socket
import struct
import threading

SIZE = (200, 200)
RAW, ZRLE, DESKTOP_SIZE, CURSOR = 0, 16, -223, -239


class Listener:
    """Runs `serve` for each connection to a port on loopback."""

    def __init__(self, serve):
        self.socket, self.serve, self.accepted = socket.create_server(("127.0.0.1", 0)), serve, []
        self.port = self.socket.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
        self.drop()

    def drop(self):
        for connection in self.accepted:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.socket.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.accepted.append(connection)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        with connection, contextlib.suppress(OSError, EOFError):
            self.serve(connection)


class Relay(Listener):
    """Passes bytes to a real server. Once the client has sent `cut_after`, it drops that connection."""

    def __init__(self, port):
        self.target, self.cut_after, self.bytes_to_client = port, None, 0
        super().__init__(self._relay)

    def _relay(self, client):
        with socket.create_connection(("127.0.0.1", self.target)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is server:
                    self.bytes_to_client += len(data)
                    client.sendall(data)
                elif self.cut_after and self.cut_after in data:
                    last, self.cut_after = self.cut_after, None
                    return server.sendall(data[: data.index(last) + len(last)])
                else:
                    server.sendall(data)


def read(connection, count):
    data = connection.recv(count, socket.MSG_WAITALL) if count else b""
    if len(data) < count:
        raise EOFError
    return data


def stay_silent(connection):
    while connection.recv(1 << 16):
        pass


def offer(connection, security_types, version=b"003.008"):
    """Returns the client's version."""
    connection.sendall(b"RFB " + version + b"\n")
    answer = read(connection, 12)
    connection.sendall(bytes([len(security_types), *security_types]))
    return answer


def greet(connection, size=SIZE, name_length=0):
    """The whole handshake, without a password. Returns the client's flag for a shared session."""
    offer(connection, [1])
    read(connection, 1)
    connection.sendall(bytes(4))
    (shared,) = read(connection, 1)
    connection.sendall(struct.pack(">HH16xI", *size, name_length))
    return shared


def update(*rectangles):
    return struct.pack(">xxH", len(rectangles)) + b"".join(rectangles)


def rectangle(x, y, width, height, encoding, data=b""):
    return struct.pack(">HHHHi", x, y, width, height, encoding) + data


def key_event(keysym, down):
    return struct.pack(">B?xxI", 4, down, keysym)


class PlainServer(Listener):
    """A grey screen without compression. It records its input, and answers only requests that are not incremental."""

    def __init__(self):
        self.keys, self.shared, self.deaf = [], [], set()
        super().__init__(self._talk)

    def go_deaf(self):
        """The present connections stay open and lose all that is sent, as they do when a router forgets them."""
        self.deaf.update(self.accepted)

    def _talk(self, connection):
        self.shared.append(greet(connection))
        while True:
            (kind,) = read(connection, 1)
            body = read(connection, {0: 19, 2: 3, 3: 9, 4: 7, 5: 5}[kind])
            if connection in self.deaf:
                return stay_silent(connection)
            if kind == 2:
                read(connection, 4 * body[2])
            elif kind == 3 and not body[0]:
                x, y, width, height = struct.unpack(">xHHHH", body)
                connection.sendall(update(rectangle(x, y, width, height, RAW, b"\x80" * (4 * width * height))))
            elif kind == 4:
                self.keys.append(struct.unpack(">?xxI", body))
