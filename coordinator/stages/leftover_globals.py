"""Puts back the global variables that an earlier run left changed."""

from attrs import evolve

from coordinator.attempt.environment import Environment
from coordinator.scenario.derived import endpoints_of, replicas_of
from coordinator.targets.global_keeper import GlobalKeeper, still_changed, tell_of_rest
from shared.base.errors import Refusal


def describe_leftovers(env: Environment) -> list[str]:
    return [
        f"Put back {each.name} = {each.old_value} at {each.address}, as an earlier run did not."
        for each in still_changed(env.attempt)
    ]


def put_back_leftovers(env: Environment) -> None:
    """Each address is reached by itself, so one that is down holds up no other."""
    entries, target = still_changed(env.attempt), env.scenario.target
    each_alone = (evolve(x, url=(url,)) for x in (target, replicas_of(target)) for url in x.url)
    by_address = {endpoints_of(settings)[0].address: settings for settings in each_alone}
    for address in dict.fromkeys(each.address for each in entries):
        from coordinator.engines.contact import choose_routes, probe_servers, target_of  # Slow.

        try:
            if address not in by_address:
                raise Refusal("neither target.url nor target.read_url names that address now")
            [route] = choose_routes(by_address[address])
            server = target_of(*probe_servers([route.control], writes=False))
        except Refusal as refusal:
            tell_of_rest(env, [x for x in entries if x.address == address], refusal.problems[0])
        else:
            GlobalKeeper(env, server).put_back("An earlier run left changes behind. Put back")
