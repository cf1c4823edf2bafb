"""What NetworkPolicies let through, as a network plugin would decide it."""

import ipaddress
from typing import NamedTuple


class End(NamedTuple):
    address: str
    namespace: str | None = None
    """None outside the cluster."""
    labels: dict | None = None


def allowed(policies, client, server, port):
    return _lets(policies, "egress", client, server, port) and _lets(policies, "ingress", server, client, port)


def _lets(policies, direction, own, other, port):
    own_policies = [
        policy["spec"]
        for policy in policies
        if policy["metadata"]["namespace"] == own.namespace and _selects(policy["spec"]["podSelector"], own.labels)
    ]
    side = "to" if direction == "egress" else "from"
    return not own_policies or any(
        (not rule.get("ports") or port in [entry["port"] for entry in rule["ports"]])
        and (not rule.get(side) or any(_is(peer, other, own.namespace) for peer in rule[side]))
        for policy in own_policies
        for rule in policy.get(direction, ())
    )


def _is(peer, end, namespace):
    if block := peer.get("ipBlock"):  # some plugins never match a pod by its address
        inside = [
            ipaddress.ip_address(end.address) in ipaddress.ip_network(n)
            for n in (block["cidr"], *block.get("except", ()))
        ]
        return not end.namespace and inside[0] and not any(inside[1:])
    where = peer.get("namespaceSelector", {"matchLabels": {"kubernetes.io/metadata.name": namespace}})
    return (
        bool(end.namespace)
        and _selects(where, {"kubernetes.io/metadata.name": end.namespace})
        and _selects(peer.get("podSelector", {}), end.labels)
    )


def _selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= (labels or {}).items()
