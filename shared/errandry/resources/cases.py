"""A task's saved cases, and their runs."""

from errandry.resources.base import Resource


class Case(Resource):
    id: str


class CaseRun(Resource):
    id: str


class CaseResult(Resource):
    case_id: str
