"""Why a database cannot be used. These messages are for the operator, not for clients."""


class UnreachableError(OSError):
    pass


class NewerSchemaError(OSError):
    def __init__(self, database: str, found: str, known: str) -> None:
        super().__init__(
            f"The database {database} has schema version {found}, from a newer Dragoman; this one "
            f"knows up to version {known}. Upgrade, or change --database."
        )
