"""The credit of users' jobs, and the test cases that they suggest."""

import time
from collections.abc import Mapping
from typing import NamedTuple

import sqlalchemy as sa

from manyhop.client.evaluation import CandidateCase, JobCredit, StepCredit
from manyhop.engine.errors import NotFound
from manyhop.engine.exploration import Tally
from manyhop.engine.store.evaluation_tables import candidate_cases, chores, credited_jobs, credits
from manyhop.engine.store.job_tables import feedback, jobs, upsert
from manyhop.engine.store.jobs import Feedback

# Older jobs are credited only when feedback arrives, so that the search for work stays small.
_RECENT_S = 86_400
_RECENT_STEPS = 2000
# Feedback is stamped before it is committed, and by another replica's clock.
_SETTLING_S = 5


class Sighting(NamedTuple):
    """Digests of what a step asked and found. No text is kept, so none needs blanking."""

    asked: str
    found: str | None


class CreditStore:
    """Every method blocks on the database, so async code calls it in a thread."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    def uncredited(self, limit: int) -> list[tuple[str, Feedback | None]]:
        """Finished jobs that have no credit, or got feedback after it."""
        joined = jobs.outerjoin(credited_jobs).outerjoin(feedback)
        wanted = sa.select(jobs.c.id, feedback.c.helpful, feedback.c.answer).select_from(joined)
        wanted = wanted.where(jobs.c.state.in_(("complete", "failed"))).limit(limit)
        credited_at = sa.func.coalesce(credited_jobs.c.credited_at, 0)
        has_news = feedback.c.created_at + _SETTLING_S > credited_at
        is_new = credited_jobs.c.job_id.is_(None) & (jobs.c.created_at > time.time() - _RECENT_S)
        with self._database.connect() as connection:
            rows = [*connection.execute(wanted.where(has_news))]
            rows += connection.execute(wanted.where(is_new, feedback.c.job_id.is_(None)))
        return [
            (id, None if helpful is None else Feedback(job_id=id, helpful=helpful, answer=answer))
            for id, helpful, answer in rows[:limit]
        ]

    def put(
        self, job: JobCredit, sightings: Mapping[int, Sighting], arm: str | None, as_of: float
    ) -> None:
        """`arm` is None for a job that was no user's. Feedback after `as_of` is still news."""
        blame = job.blame and job.blame.model_dump(mode="json")
        values = {"credited_at": as_of, "arm": arm, "credit": job.credit, "blame": blame}
        insert = upsert(self._database, credited_jobs)
        insert = insert.values(job_id=job.job_id, is_live=arm is not None, **values)
        with self._database.begin() as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["job_id"], set_=values))
            connection.execute(credits.delete().where(credits.c.job_id == job.job_id))
            for step in job.steps:
                row = {"job_id": job.job_id, "step_id": step.step_id, "data": step.model_dump()}
                connection.execute(credits.insert(), row | sightings[step.step_id]._asdict())

    def credit(self, job_id: str) -> JobCredit:
        with self._database.connect() as connection:
            live = credited_jobs.select().where(credited_jobs.c.is_live)
            job = connection.execute(live.where(credited_jobs.c.job_id == job_id)).first()
            steps = sa.select(credits.c.data).where(credits.c.job_id == job_id)
            data = list(connection.scalars(steps.order_by(credits.c.step_id)))
        if job is None:
            raise NotFound("no user's job of that id has been credited yet")
        return JobCredit(job_id=job_id, credit=job.credit, blame=job.blame, steps=data)

    def found_by_others(self, asked: str, job_id: str) -> list[str]:
        others = (
            credits.c.asked == asked,
            credits.c.job_id != job_id,
            credits.c.found.is_not(None),
        )
        with self._database.connect() as connection:
            return list(connection.scalars(sa.select(credits.c.found).where(*others).limit(50)))

    def recent_steps(self) -> list[StepCredit]:
        wanted = sa.select(credits.c.data).join(
            credited_jobs, credited_jobs.c.job_id == credits.c.job_id
        )
        wanted = wanted.order_by(credited_jobs.c.credited_at.desc()).limit(_RECENT_STEPS)
        with self._database.connect() as connection:
            return [StepCredit(**data) for data in connection.scalars(wanted)]

    def tallies(self) -> dict[str, Tally]:
        """Of the last day's jobs, by policy."""
        arm, credit = credited_jobs.c.arm, credited_jobs.c.credit
        recent = (credit.is_not(None), credited_jobs.c.credited_at > time.time() - _RECENT_S)
        wanted = sa.select(arm, sa.func.count(), sa.func.avg(credit)).where(*recent).group_by(arm)
        with self._database.connect() as connection:
            return {name: Tally(n, mean) for name, n, mean in connection.execute(wanted)}

    def take_turn(self, chore: str, after_s: float = 0, after_jobs: int = 0) -> bool:
        """True for one replica, once that much time and that many users' jobs have passed."""
        now = time.time()
        with self._database.begin() as connection:
            first = upsert(self._database, chores).values(name=chore, taken_at=0)
            connection.execute(first.on_conflict_do_nothing())
            due = chores.update().where(chores.c.name == chore, chores.c.taken_at <= now - after_s)
            if after_jobs:
                since = (credited_jobs.c.is_live, credited_jobs.c.credited_at > chores.c.taken_at)
                count = sa.select(sa.func.count()).select_from(credited_jobs).where(*since)
                due = due.where(count.correlate(chores).scalar_subquery() >= after_jobs)
            return bool(connection.execute(due.values(taken_at=now)).rowcount)

    def put_case(self, candidate: CandidateCase) -> CandidateCase:
        """A suggestion never undoes a person's decision."""
        values = {"status": candidate.status, "data": candidate.model_dump(mode="json")}
        insert = upsert(self._database, candidate_cases)
        insert = insert.values(job_id=candidate.job_id, created_at=time.time(), **values)
        is_open = candidate_cases.c.status == "pending" if candidate.status == "pending" else None
        with self._database.begin() as connection:
            connection.execute(
                insert.on_conflict_do_update(index_elements=["job_id"], set_=values, where=is_open)
            )
        return candidate

    def case(self, job_id: str) -> CandidateCase:
        if found := self._cases(candidate_cases.c.job_id == job_id):
            return found[0]
        raise NotFound("there is no such candidate case")

    def cases(self, status: str | None = None) -> list[CandidateCase]:
        """Oldest first."""
        return self._cases(candidate_cases.c.status == status if status else sa.true())

    def forget_cases_of_deleted_jobs(self) -> None:
        """Retention covers a user's question until a person has accepted it."""
        has_job = sa.exists().where(jobs.c.id == candidate_cases.c.job_id)
        with self._database.begin() as connection:
            connection.execute(
                candidate_cases.delete().where(candidate_cases.c.status != "accepted", ~has_job)
            )

    def _cases(self, where: sa.ColumnElement[bool]) -> list[CandidateCase]:
        wanted = sa.select(candidate_cases.c.data).where(where)
        with self._database.connect() as connection:
            found = connection.scalars(wanted.order_by(candidate_cases.c.created_at))
            return [CandidateCase(**data) for data in found]
