"""The HTTP server and the Ray cluster."""

from typing import Literal, Self

from pydantic import Field, model_validator

from manyhop.engine.records import Section


class ServerSettings(Section):
    max_body_bytes: int = Field(1 << 20, ge=1024)
    """The largest request other than an upload."""
    max_upload_bytes: int = Field(128 << 20, ge=1024)
    """The largest upload, all its files together."""
    requests_per_minute: int = Field(6000, ge=1)
    """For each key, at all gateway replicas together. A minute's worth may arrive at once."""
    retry_after_s: int = Field(2, ge=1)
    """What a refused caller is told to wait."""
    keep_alive_s: float = Field(15, gt=0)
    """A silent stream sends a comment this often, so that proxies leave it open."""
    drain_s: float = Field(60, ge=0)
    """How long admitted jobs may go on after SIGTERM. The rest resume at the next start."""


class Scale(Section):
    """The size of one deployment."""

    replicas: int = Field(1, ge=1)
    max_replicas: int | None = Field(None, ge=1)
    """With this, the deployment grows from `replicas` under load, and shrinks again."""
    target_requests: float = Field(8, gt=0)
    """Growth aims at this many running and queued requests for each replica."""
    cpus: float | None = Field(None, ge=0)
    """Reserved for each replica. By default almost nothing, so that small machines fit all."""
    gpus: float | None = Field(None, ge=0)
    """Reserved for each replica. By default a share of the cluster's cards."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max_replicas is not None and self.max_replicas < self.replicas:
            raise ValueError(f"max_replicas {self.max_replicas} is below replicas {self.replicas}")
        return self


class ClusterSettings(Section):
    layout: Literal["auto", "compact", "split"] = "auto"
    """`split` gives every model its own deployment. `compact` keeps the planner, the verifier and
    the retriever in the coordinator's process, which saves a hop on every call, unless they have a
    table below. `auto` is compact for one coordinator on one machine of up to 8 cores, no GPU."""
    gateway: Scale = Scale(target_requests=200)
    coordinator: Scale = Scale(target_requests=16)
    generator: Scale = Scale()
    planner: Scale = Scale()
    verifier: Scale = Scale()
    retriever: Scale = Scale()
    shard: Scale = Scale()
    """Each shard of an index that has several."""
    health_period_s: float = Field(2, gt=0)
    """How often each replica is checked."""
    health_timeout_s: float = Field(20, gt=0)
    """A replica that misses three checks of this length is replaced."""
