"""Every vector as soon as it is computed, so that no edit, copy or crash costs a second embedding.

A vector belongs to a document and goes with it; any document with the same text may reuse it.
"""

from collections.abc import Iterable

import sqlalchemy as sa

from manyhop.engine.store.document_tables import chunks, documents, embeddings, insert_new


class EmbeddingStore:
    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def get(self, keys: Iterable[str]) -> dict[str, bytes]:
        select = sa.select(embeddings.c.key, embeddings.c.vector)
        with self._database.connect() as connection:
            return {
                key: vector
                for chunk in chunks(keys)
                for key, vector in connection.execute(select.where(embeddings.c.key.in_(chunk)))
            }

    def put(self, collection: str, vectors: Iterable[tuple[str, str, bytes]]) -> None:
        """Keep (document id, key, vector) triples."""
        rows = [
            {"collection": collection, "document_id": document_id, "key": key, "vector": vector}
            for document_id, key, vector in vectors
        ]
        for chunk in chunks(rows, 10_000):
            with self._database.begin() as connection:
                insert_new(connection, embeddings, chunk)

    def sweep(self, collection: str) -> None:
        """Drop those of documents that were deleted while they were being embedded."""
        owner = sa.exists().where(
            documents.c.collection == collection, documents.c.id == embeddings.c.document_id
        )
        with self._database.begin() as connection:
            connection.execute(
                embeddings.delete().where(embeddings.c.collection == collection, ~owner)
            )
