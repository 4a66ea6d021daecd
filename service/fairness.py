"""How tenants share a limit."""

from collections.abc import Mapping


def has_room(held: Mapping[str, int], tenant: str, wanted: int, limit: int) -> bool:
    """`held` is by tenant, without those that hold nothing.

    One tenant may fill the limit. Another still gets its equal share, beyond the limit if need be,
    so it is never refused for what the first holds. An idle server has room for anything.
    """
    total = sum(held.values())
    if not total or total + wanted <= limit:
        return True
    tenants = len(held) + (tenant not in held)
    return held.get(tenant, 0) + wanted <= limit / tenants
