"""The tokens with which a request over HTTP reaches a scope."""

import builtins
import hashlib
import secrets
from datetime import UTC

from pydantic import AwareDatetime, BaseModel, Field

from memdb.connections.connection import Row
from memdb.connections.provider import Provider
from memdb.connections.twins import twin
from memdb.engine import values
from memdb.engine.catalog import Scope
from memdb.errors import NotFoundError

_COLUMNS = "id, scope, read_only, created_at at time zone 'UTC'"
_AT_OR_BELOW = "scope[1 : cardinality(:scope::text[])] = :scope::text[]"


class Token(BaseModel):
    """`scope` leads to the token's scope from the handle's. Only `create` gives the `secret`."""

    id: str
    scope: tuple[str, ...]
    read_only: bool
    created_at: AwareDatetime
    secret: str | None = Field(default=None, repr=False, exclude=True)


class Tokens:
    """The tokens of a scope and of those below it. Erasing a scope revokes them, and no export holds them."""

    def __init__(self, provider: Provider, scope: Scope) -> None:
        self._provider = provider
        self._subject = scope

    def create(self, *, read_only: bool = False) -> Token:
        """A new token for this scope and those below it. Only a hash of its secret is stored."""
        if not isinstance(read_only, bool):
            raise values.wrong_type("read_only", "True or False", read_only)
        # The prefix lets a scanner of leaked secrets recognize it.
        secret = f"memdb_{secrets.token_urlsafe(32)}"
        sql = f"""insert into memdb.tokens (id, secret_hash, scope, read_only)
                  values (:id::text, :hash::bytea, :scope::text[], :read_only::boolean) returning {_COLUMNS}"""
        given = {"id": secrets.token_hex(6), "hash": _hash(secret), "read_only": read_only}
        [row] = self._provider.write(lambda connection: connection.rows(sql, scope=[*self._subject], **given))
        return self._token(row).model_copy(update={"secret": secret})

    def list(self) -> builtins.list[Token]:
        """Oldest first."""
        sql = f"select {_COLUMNS} from memdb.tokens where {_AT_OR_BELOW} order by created_at, id"
        rows = self._provider.read(lambda connection: connection.rows(sql, scope=[*self._subject]), primary=True)
        return [self._token(row) for row in rows]

    def revoke(self, id: str) -> None:
        """Remove a token. The next request that has it is refused."""
        id, sql = values.clean_key(id, "id"), f"delete from memdb.tokens where id = :id::text and {_AT_OR_BELOW}"
        if not self._provider.write(lambda c: c.rows(f"{sql} returning 1", id=id, scope=[*self._subject])):
            # The id is not repeated, since a secret may have been given in its place.
            raise NotFoundError("No token has this id. `memdb token list` shows the ids, which are not the secrets.")

    def check(self, secret: str) -> Token | None:
        """The token that has this secret, if it reaches this scope or one below. One from above has `scope=()`."""
        if not isinstance(secret, str):
            raise values.wrong_type("secret", "a string", secret)
        sql = f"select {_COLUMNS} from memdb.tokens where secret_hash = :hash::bytea"
        # A replica might not know of a revocation yet.
        rows = self._provider.read(lambda connection: connection.rows(sql, hash=_hash(secret)), primary=True)
        related = rows and all(ours == its for ours, its in zip(self._subject, rows[0][1], strict=False))
        return self._token(rows[0]) if related else None

    acreate = twin(create)
    alist = twin(list)
    arevoke = twin(revoke)
    acheck = twin(check)

    def _token(self, row: Row) -> Token:
        id, scope, read_only, created_at = row
        below = tuple(scope[len(self._subject) :])
        return Token(id=id, scope=below, read_only=read_only, created_at=created_at.replace(tzinfo=UTC))


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).digest()
