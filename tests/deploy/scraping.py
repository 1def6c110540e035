"""Scrapes of a worker whose tasks run in the test's own process."""

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from redraftd.kafka.status import Running, Status
from redraftd.web import metrics


class Page:
    def __init__(self, text):
        self.text = text
        self.samples = [one for family in text_string_to_metric_families(text) for one in family.samples]

    def find(self, name, **labels):
        wanted = labels.items()
        return [one for one in self.samples if one.name == f"redraft_{name}" and wanted <= one.labels.items()]

    def __call__(self, name, **labels):
        """The sum of the matching series, or None if there are none."""
        found = self.find(name, **labels)
        return sum(one.value for one in found) if found else None

    @property
    def tenants(self):
        return {one.labels["tenant"] for one in self.samples if "tenant" in one.labels}


class Scraped:
    def __init__(self, cluster):
        self.status = Status(cluster.config, running={task.number: Running(task) for task in cluster.tasks})
        metrics.routes(self.status)

    def scrape(self):
        return Page(generate_latest(self.status.meters.registry).decode())
