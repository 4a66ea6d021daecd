"""Which names in the file of keys are new names of earlier ones."""

from dragoman.service.store.records import KeyName, this_month
from dragoman.service.tenants.key_file import NamedKeys
from dragoman.service.tenants.keys import Keys


class Renames:
    """A name that has left the file is an earlier name of those that have its keys this month."""

    def __init__(self, keys: Keys | None) -> None:
        self.month = this_month()
        self.unsaved: set[KeyName] = set()
        self._keys = keys
        self._named: NamedKeys | None = None
        self._seen: set[KeyName] = set()
        self._names: dict[str, set[str]] = {}  # Results of `names_of`.

    def note_keys(self) -> None:
        """Notes the names that the keys have now."""
        if (month := this_month()) != self.month:
            self.month, self._seen, self.unsaved, self._named = month, set(), set(), None
        if self._keys and (named := self._keys.named) is not self._named:
            current = {KeyName(digest.hex(), name) for digest, name in named.names.items()}
            self.unsaved |= current - self._seen
            self._named = named
            self.add(current)

    def add(self, seen: set[KeyName]) -> None:
        self._seen |= seen
        self._names.clear()

    def names_of(self, tenant: str) -> set[str]:
        """Returns the tenant and its earlier names, through any number of renames and new keys."""
        self.note_keys()
        if tenant not in self._names:
            in_use = self._named.limits if self._named else {}
            names, digests = {tenant}, set[str]()
            while more := {digest for digest, name in self._seen if name in names} - digests:
                digests |= more
                names |= {name for key, name in self._seen if key in more and name not in in_use}
            self._names[tenant] = names
        return self._names[tenant]
