"""Every address that a page links to. The filters travel with each, and so does the prefix."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

from convlog.server.dashboard.segments import segment
from convlog.store.reading.filters import FILTERS

DEFAULT_SINCE = "30d"
ALL_TIME = "all"


@dataclass(frozen=True)
class Links:
    """A method's keyword replaces the parameter of that name, and None or False removes it."""

    root: str
    path: str
    parameters: Mapping[str, list[str]]

    @property
    def filters(self) -> dict[str, list[str]]:
        return {key: value for key, value in self.parameters.items() if key in FILTERS}

    @property
    def since(self) -> str:
        """The period's start as typed, or the default."""
        default = ALL_TIME if "until" in self.parameters else DEFAULT_SINCE
        return self.parameters.get("since", [default])[-1].strip() or default

    @property
    def is_all_time(self) -> bool:
        return self.since.lower() == ALL_TIME

    def to(self, path: str, /, **changes: object) -> str:
        """Another page, under the same filters."""
        return self._url(path, {**self.filters, **changes})

    def here(self, **changes: object) -> str:
        """This page with something changed, and so from the top of its lists."""
        return self._url(self.path, {**self.choices, **changes})

    def page(self, parameter: str, page: object) -> str:
        """This page with one list at another page."""
        return self._url(self.path, {**self.parameters, parameter: page})

    def unfiltered(self) -> str:
        """This page with no filter, search or tab."""
        return self.all_time(self.path)

    def all_time(self, path: str, /, **parameters: object) -> str:
        """A page under these parameters alone."""
        return self._url(path, {**parameters, "since": ALL_TIME})

    @property
    def choices(self) -> dict[str, list[str]]:
        """The parameters but those that page a list."""
        return {key: value for key, value in self.parameters.items() if not key.endswith("page")}

    def api(self, path: str, /, **changes: object) -> str:
        """The REST call for the same records. There, no `since` means all time."""
        since = None if self.is_all_time else self.since
        return self._url(f"/v1{path}", {**self.filters, "since": since, **changes})

    def api_unfiltered(self, path: str, /, **parameters: object) -> str:
        return self._url(f"/v1{path}", parameters)

    def op(self, op: str, kind: str, model_format: str = "") -> str:
        return self.to(f"/ops/{segment(op)}", **self._of_op(kind, model_format))

    def op_conversions(self, op: str, kind: str, model_format: str, **changes: object) -> str:
        return self.to("/conversions", op=op, **self._of_op(kind, model_format) | changes)

    def _of_op(self, kind: str, model_format: str) -> dict[str, object]:
        """`latest` travels too, or a count would lead to a longer list."""
        own = {} if model_format in ("", "tflite") else {"model_format": model_format}
        latest = self.parameters.get("latest")
        return {"kind": None if kind == "builtin" else kind, "latest": latest, **own}

    def failure(self, fingerprint: str) -> str:
        return self.to(f"/failures/{segment(fingerprint)}")

    def model(self, project: str, model: str) -> str:
        return self.to(f"/projects/{segment(project)}/models/{segment(model)}")

    def conversion(self, project: str, id: str) -> str:
        return self.to(f"/projects/{segment(project)}/conversions/{id}")

    def diff(self, project: str, before: str, after: str) -> str:
        return self.to(f"/projects/{segment(project)}/diff", before=before, after=after)

    def _url(self, path: str, parameters: Mapping[str, object]) -> str:
        given = {
            key: value
            for key, value in parameters.items()
            if value not in (None, "") and value is not False
        }
        query = urlencode({key: "true" if v is True else v for key, v in given.items()}, doseq=True)
        return f"{self.root}{path}{'?' if query else ''}{query}"
