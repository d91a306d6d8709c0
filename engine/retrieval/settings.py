"""Where the index lives and how it is searched."""

from pydantic import Field

from manyhop.engine.records import Section


class IndexSettings(Section):
    url: str | None = Field(None, repr=False)
    """A shared folder or an fsspec address for the segments. By default, `index` in the data."""
    storage_options: dict[str, str | int | bool] = Field({}, repr=False)
    """Passed to the fsspec file system."""
    shards: int = Field(1, ge=1, le=256)
    """How many parts the index is served in. After a change, compaction evens them out."""
    shard_timeout_s: float = Field(30.0, gt=0)
    """One of several shards that takes longer is reported as missing."""
    segment_passages: int = Field(100_000, ge=1)
    """The size that segments grow to."""
    exact_passages: int = Field(20_000, ge=1000)
    """Segments up to this size are searched exactly, larger ones by an inverted file."""
    gpu: bool = True
    """Search vectors on the GPU if FAISS has one."""
    dense_weight: float = Field(0.5, ge=0, le=1)
    """The share of the dense score in the fused one; the rest is BM25's."""
    unranked_dense_weight: float = Field(0.25, ge=0, le=1)
    """The same, for a query in a language that the reranker does not know, so cannot reorder."""
    alias_weight: float = Field(0.6, ge=0, le=1)
    """The weight of a term that an alias added, for each link followed."""
    rows_per_document: int = Field(6, ge=1)
    """Table rows of one document beyond this many go behind all other candidates."""
    links: int = Field(8, ge=1, le=64)
    """The most linked passages for one passage."""
