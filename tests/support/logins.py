"""Servers on loopback that note the password that they are given, refuse it, and quote it back."""

import base64
import socketserver
import threading
from contextlib import contextmanager


@contextmanager
def login_server(talk):
    """`talk(reader, write, passwords)` serves one connection. Yields host:port and the passwords."""
    passwords = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            talk(self.rfile, self.wfile.write, passwords)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", passwords
        finally:
            server.shutdown()


def http(reader, write, passwords):
    while line := reader.readline().strip():
        if line.lower().startswith(b"authorization: basic"):
            passwords.append(base64.b64decode(line.split()[-1]).decode().partition(":")[2])
    write(b"HTTP/1.1 401 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


def ftp(reader, write, passwords):
    write(b"220 Hello\r\n")
    reader.readline()
    write(b"331 Go on\r\n")
    passwords.append(reader.readline()[5:-2].decode())
    write(f"530 Not {passwords[-1]}\r\n".encode())


def postgresql(reader, write, passwords):
    def body():
        return reader.read(int.from_bytes(reader.read(4)) - 4)

    def send(kind, content):
        write(kind + (len(content) + 4).to_bytes(4) + content)

    while len(body()) == 4:  # a request for encryption
        write(b"N")
    send(b"R", (3).to_bytes(4))
    if reader.read(1) == b"p":
        passwords.append(body()[:-1].decode())
        send(b"E", f"SFATAL\0C28P01\0Mnot {passwords[-1]}\0\0".encode())


def smtp(reader, write, passwords):
    """It offers no TLS."""
    write(b"220 Hello\r\n")
    for line in reader:
        if line.startswith(b"AUTH PLAIN"):
            passwords.append(base64.b64decode(line.split()[2]).decode().split("\0")[2])
        is_greeting = line.upper().startswith(b"EHLO")
        write(b"250-Hello\r\n250 AUTH PLAIN\r\n" if is_greeting else b"535 No\r\n")
