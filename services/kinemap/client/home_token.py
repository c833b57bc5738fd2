"""The home's token goes only to the home's own servers. Another port may be a tunnel, or another user's program."""

from pathlib import Path

from kinemap.core import home as homes
from kinemap.core.loopback import endpoints


class HomeToken:
    def __init__(self, home: Path, target: str, is_secure: bool) -> None:
        self._home = home
        self._is_secure = is_secure
        self.target = target
        (host, port), *more = endpoints(target)
        # `localhost` has an address of each family, and another program may have the same port on the other one.
        if host == "localhost" and not more and not is_secure:
            for own in sorted({"127.0.0.1", "::1"} & {host for host, at in homes.listeners(home) if at == port}):
                self.target = f"[{own}]:{port}" if ":" in own else f"{own}:{port}"

    def read(self) -> str | None:
        """None while no server of the home is at the target. With TLS the certificate vouches for the host."""
        own = homes.listeners(self._home)
        ports = {port for _, port in own} if self._is_secure else set()
        is_own = all(end in own or end[1] in ports for end in endpoints(self.target))
        return homes.token(self._home) if is_own else None
