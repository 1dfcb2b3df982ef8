"""Where the user's pip looks for packages, read from its files and variables as pip documents them."""

from __future__ import annotations

import configparser
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import UserError
from ..files import read_text

PYPI = "https://pypi.org/simple"
_YES, _NO = {"1", "true", "yes", "on", "y", "t"}, {"0", "false", "no", "off", "n", "f"}
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}


@dataclass(frozen=True)
class PipSettings:
    """The URLs may hold credentials: show them only through `fetch.shown`."""

    index_url: str = PYPI
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    constraints: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    timeout: float = 15.0  # seconds

    @property
    def indexes(self) -> tuple[str, ...]:
        return () if self.no_index else tuple(dict.fromkeys([self.index_url, *self.extra_index_urls]))


def read_pip_settings(environ: Mapping[str, str] = os.environ) -> PipSettings:
    """What `pip install` would use."""
    options = _options(environ)
    try:
        timeout = float(options.get("timeout", PipSettings.timeout))
    except ValueError:
        raise UserError(f"pip's timeout setting is {options['timeout']!r}, which is no number") from None
    no_index = options.get("no-index", "no").lower()
    if no_index not in _YES | _NO:
        raise UserError(f"pip's no-index setting is {no_index!r}, which is neither true nor false")
    return PipSettings(
        index_url=options.get("index-url", PYPI),
        extra_index_urls=tuple(options.get("extra-index-url", "").split()),
        find_links=tuple(map(os.path.expanduser, options.get("find-links", "").split())),
        no_index=no_index in _YES,
        constraints=tuple(options.get("constraint", "").split()),
        trusted_hosts=tuple(options.get("trusted-host", "").split()),
        cert=options.get("cert") or environ.get("REQUESTS_CA_BUNDLE") or environ.get("CURL_CA_BUNDLE"),
        client_cert=options.get("client-cert"),
        proxy=options.get("proxy"),
        timeout=timeout,
    )


def _options(environ: Mapping[str, str]) -> dict[str, str]:
    """Variables beat the `install` section of any file, which beats the `global` section of any file."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in filter(os.path.isfile, _files(environ)):
        parser = configparser.RawConfigParser()
        try:
            parser.read_string(read_text(path), source=path.name)
        except configparser.Error as error:
            # The parser's own message quotes the line, which may hold a password.
            raise UserError(f"{path}: is not a valid pip configuration ({type(error).__name__})") from None
        for name in filter(parser.has_section, sections):
            sections[name].update((_option(key), value) for key, value in parser.items(name))
    variables = {_option(key[4:]): value for key, value in environ.items() if key.startswith("PIP_")}
    layers = (sections["global"], sections["install"], variables)
    return {key: value.strip() for layer in layers for key, value in layer.items() if value.strip()}


def _option(key: str) -> str:
    name = key.lower().replace("_", "-").removeprefix("--")
    return _ALIASES.get(name, name)


def _files(environ: Mapping[str, str]) -> list[Path]:
    """Later files override earlier ones."""
    chosen = environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    home = Path(os.path.expanduser("~"))
    if sys.platform == "win32":
        system = [Path(environ.get("PROGRAMDATA", "C:/ProgramData"), "pip", "pip.ini")]
        user = [home / "pip" / "pip.ini", Path(environ.get("APPDATA", home), "pip", "pip.ini")]
        site = Path(sys.prefix, "pip.ini")
    else:
        shared = (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
        system = [*(Path(folder, "pip", "pip.conf") for folder in shared), Path("/etc/pip.conf")]
        own = Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip")
        if sys.platform == "darwin":
            system = [Path("/Library/Application Support/pip/pip.conf")]
            native = home / "Library" / "Application Support" / "pip"
            own = native if native.is_dir() else own
        user = [home / ".pip" / "pip.conf", own / "pip.conf"]
        site = Path(sys.prefix, "pip.conf")
    if chosen and os.path.exists(chosen):
        return [*system, site, Path(chosen)]
    return [*system, *user, site]
