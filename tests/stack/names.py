"""A stand-in for Docker's DNS, from which nginx learns the containers' addresses."""

import socket
import socketserver
import struct
import threading

HEADER_BYTES = 12
ANSWERED, NO_SUCH_NAME = 0x8180, 0x8183
SAME_NAME = 0xC000 | HEADER_BYTES  # a pointer to the name in the question
DOCKER_TTL_SECONDS = 600


class NameServer(socketserver.UDPServer):
    """Answers each question with the A records that `addresses(name)` gives (RFC 1035, section 4.1)."""

    def __init__(self, addresses):
        super().__init__(("127.0.0.1", 0), None)
        self._addresses = addresses
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def finish_request(self, request, client_address):
        query, listener = request
        question = query[HEADER_BYTES : query.index(0, HEADER_BYTES) + 5]
        found = self._addresses(question[1 : 1 + question[0]].decode())
        header = query[:2] + struct.pack("!5H", ANSWERED if found else NO_SUCH_NAME, 1, len(found), 0, 0)
        record = struct.pack("!3HIH", SAME_NAME, 1, 1, DOCKER_TTL_SECONDS, 4)
        answers = b"".join(record + socket.inet_aton(address) for address in found)
        listener.sendto(header + question + answers, client_address)

    def close(self):
        self.shutdown()
        self.server_close()
