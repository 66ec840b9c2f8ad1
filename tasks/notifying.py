"""Messages to people, through Apprise. A password goes to another machine only over TLS."""

import ipaddress
import logging
import re
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.secrets import as_written, filled, unwrap
from ..core.urls import VARIABLE, split_url
from ..reports.content import cell_text

if TYPE_CHECKING:
    from apprise import NotifyBase

# As in Apprise, one text may list several URLs.
_BETWEEN_URLS = re.compile(r"(?i)[\s,;]+(?=[a-z0-9]+://)")
# Apprise's own words for mail, which we take for every service.
_IN_THE_CLEAR = re.compile(r"(?i)(?<=[?&])mode=insecure(&|$)")


def send(addresses: list[str], title: str, body: str) -> list[str]:
    """Returns a sentence for each URL that the message did not reach."""
    if not addresses:
        return []
    import apprise

    # Chat services take "@name" in plain text for a call to that name, and data may hold one.
    text = cell_text(body).replace("@", "@\u200b")
    services, problems = _services(addresses)
    for service, advice in services:
        if not apprise.Apprise(service).notify(text, title, body_format=apprise.NotifyFormat.TEXT):
            problems.append(advice)
    return [f"A notification could not be sent. {problem}" for problem in problems]


def problems_with(addresses: list[str]) -> list[str]:
    """What would keep a message from being sent, as far as that shows without connecting."""
    return _services(addresses)[1] if addresses else []


def need_variables(addresses: list[str]) -> None:
    """Stop for a URL that lacks a part. One that is only ${NAME} may be unset on purpose."""
    for address in addresses:
        if not VARIABLE.fullmatch(written := as_written(address)):
            filled(split_url(written), "A notify URL")


def _services(addresses: list[str]) -> tuple[list[tuple[NotifyBase, str]], list[str]]:
    """Those that may be used, each with what to say if it fails, and why the others may not."""
    services, problems = [], []
    for number, address in enumerate(addresses, 1):
        # A token may be in any part of such a URL, so none is quoted.
        label = f"Notify URL {number}" if len(addresses) > 1 else "The notify URL"
        try:
            written = as_written(address)
            for url in _BETWEEN_URLS.split(unwrap(written, label).strip()):
                services.append(_service(url, label))
        except InputError as error:
            problems.append(str(error))
    return services, problems


def _service(written: str, label: str) -> tuple[NotifyBase, str]:
    import apprise

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its warnings quote the URLs
    is_mail = written.lower().startswith("mailto")
    # Recipients are in the path, as in tgram://123:token/@channel, and must not be taken for hosts.
    url = filled(split_url(written, not is_mail or split_url(written).is_unclear), label)
    is_allowed = bool(_IN_THE_CLEAR.search(url))
    service = apprise.Apprise.instantiate(
        _IN_THE_CLEAR.sub("", url).rstrip("?&") if is_allowed and not is_mail else url
    )
    if service is None:
        raise InputError(f"{label} is not one that Apprise knows. Check it against its list.")
    if is_allowed or not _exposes_password(service):
        return service, f"{label} did not take it. Check the URL and the network."
    advice = f"Use {service.schema}s://, or add ?mode=insecure to send it in the clear."
    if not hasattr(service, "smtp_host"):
        raise InputError(f"{label} would send a password to another machine with no TLS. {advice}")
    service.secure_mode = "starttls"  # type: ignore[attr-defined]
    return service, f"{label} did not take it, and its password is sent only over TLS. {advice}"


def _exposes_password(service: NotifyBase) -> bool:
    if hasattr(service, "smtp_host"):
        host, is_plain = service.smtp_host, getattr(service, "secure_mode", "") == "insecure"
    else:
        # A service with one scheme is a provider's, and picks HTTPS by itself.
        has_choice = bool(service.protocol and service.secure_protocol)
        host, is_plain = service.host, has_choice and not service.secure
    return bool(service.password) and is_plain and not is_this_machine(host or "")


def is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
