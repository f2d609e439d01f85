"""`forewarn doctor`: what is wrong with a deployment, and how to mend it."""

import argparse

from forewarn_shared import addresses
from forewarn_shared.prompt import printable
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import Commands, add_command, counted, print_json


def register(commands: Commands) -> None:
    common = ["--url", "--database-url", "--data-dir", "--json"]
    add_command(commands, "doctor", doctor, common, extra="server")


def doctor(options: argparse.Namespace, settings: Settings) -> int:
    """Check the servers, schema, workers, model, lag and coding agents. Changes nothing."""
    from forewarn_workers.doctor.coding_agents import coding_agents, team_server
    from forewarn_workers.doctor.examining import examine
    from forewarn_workers.wiring.places import Installed

    installed = Installed.load()
    joined = installed.settings.get("url")
    if joined and not (settings.database_url or settings.data_dir):
        namespace = installed.settings.get("namespace", settings.namespace)
        findings = [team_server(settings.url or joined, namespace)]
    else:
        findings = examine(_with_servers(settings))
    findings += coding_agents(installed)
    statuses = [finding.status for finding in findings]
    if options.json:
        print_json([finding._asdict() for finding in findings])
        return int("fail" in statuses)
    width = max(len(finding.check) for finding in findings)
    for check, status, found, mend in findings:
        mark = status if status == "ok" else status.upper()
        print(f"{mark:4}  {check:{width}}  {printable(found)}")
        if mend:
            print(f"{'':4}  {'':{width}}  to mend: {printable(mend)}")
    failed, warned = statuses.count("fail"), statuses.count("warn")
    summary = f"{counted(failed, 'failure')}, {counted(warned, 'warning')}."
    print(f"\n{summary if failed or warned else 'All is well.'}")
    return int(failed > 0)


def _with_servers(settings: Settings) -> Settings:
    """A local stack is examined even if a part of it no longer answers."""
    from forewarn_workers.cli.operating import with_servers
    from forewarn_workers.local import LocalServers

    data = addresses.data_dir(settings.data_dir)
    if (
        settings.url
        or settings.database_url
        or not addresses.is_private(addresses.socket_dir(data))
    ):
        return with_servers(settings)
    servers = LocalServers(data)
    urls = {"url": servers.redis_url, "database_url": servers.database_url}
    return settings.model_copy(update=urls)
