"""Writes the Grafana dashboards into the chart, or another folder: `python helm/dashboards [FOLDER]`."""

import json
import re
import sys
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from panels import FLEET, ONE_TENANT, Panel

FOLDER = Path(__file__).parents[1] / "redraft" / "dashboards"
SOURCE = models.DataSourceRef(type_val="prometheus", uid="${datasource}")
DEPLOYMENT = 'namespace=~"$namespace", job="$job"'
TENANT = f'{DEPLOYMENT}, encoded="${{tenant:percentencode}}"'
VERDICTS = {
    "decided": "predictions",
    "baseline": "frozen rule",
    "revised": "revised rule",
    "model": "full model",
}


def complete(query: str, selector: str) -> str:
    query = re.sub(r"\{(.*?)\}", lambda own: f"{{{', '.join(filter(None, [selector, own[1]]))}}}", query)
    return query.replace("[]", "[$__rate_interval]").replace(" by () ", "")


def drawn(panel: Panel, selector: str) -> Any:
    built = panel.kind.Panel().title(panel.title).description(panel.about).unit(panel.unit).datasource(SOURCE)
    for letter, (legend, query) in zip(ascii_uppercase, panel.queries.items(), strict=False):
        target = prometheus.Dataquery().ref_id(letter).expr(complete(query, selector)).legend_format(legend)
        built.with_target(target.range() if panel.kind is timeseries else target.instant())
        if panel.kind is table:
            target.format("table")
    if panel.kind is stat:
        last = common.ReduceDataOptions().calcs(["last"])
        plain = options.BigValueColorMode.NONE
        return built.span(4).height(4).no_value("unknown").color_mode(plain).reduce_options(last)
    if panel.kind is table:
        url = "/d/redraft-tenant?var-tenant=${__data.fields.tenant:percentencode}&${datasource:queryparam}"
        url += "&${namespace:queryparam}&${job:queryparam}&${__url_time_range}"
        built.data_links([dashboard.DashboardLink("Open this tenant").url(url)])
        untimed = models.DataTransformerConfig(id_val="organize", options={"excludeByName": {"Time": True}})
        return built.span(8).height(9).show_header(True).with_transformation(untimed)
    if any("{{verdict}}" in legend for legend in panel.queries):
        for verdict, name in VERDICTS.items():
            built.override_by_name(verdict, [models.DynamicConfigValue(id_val="displayName", value=name)])
    legend = common.VizLegendOptions().show_legend(True).placement(options.LegendPlacement.BOTTOM)
    return built.span(8).height(8).min(0).legend(legend.display_mode(options.LegendDisplayMode.LIST))


def variable(name: str, series: str) -> Any:
    return (
        dashboard.QueryVariable(name)
        .datasource(SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def board(name: str, rows: dict[str, list[Panel]], selector: str, *variables: Any) -> str:
    others = dashboard.DashboardLink("Redraft").type(models.DashboardLinkType.DASHBOARDS).tags(["redraft"])
    built = (
        dashboard.Dashboard(f"Redraft: {name}")
        .uid(f"redraft-{name}")
        .tags(["redraft"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(others.include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        .with_variable(variable("namespace", "redraft_info").include_all(True).all_value(".*"))
        .with_variable(variable("job", 'redraft_info{namespace=~"$namespace"}'))
    )
    for one in variables:
        built.with_variable(one)
    for title, panels in rows.items():
        built.with_row(dashboard.Row(title))
        for panel in panels:
            built.with_panel(drawn(panel, selector))
    found = json.loads(JSONEncoder().encode(built.build()))
    for id, panel in enumerate(found["panels"], 1):
        panel["id"] = id
    for one in found["templating"]["list"]:
        del one["id"]  # the SDK gives them all the same
    return json.dumps(found, indent=1, sort_keys=True) + "\n"


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else FOLDER
    tenants = variable("tenant", f"redraft_tenant_records{{{DEPLOYMENT}}}")
    (folder / "redraft-fleet.json").write_text(board("fleet", FLEET, DEPLOYMENT))
    (folder / "redraft-tenant.json").write_text(board("tenant", ONE_TENANT, TENANT, tenants))
