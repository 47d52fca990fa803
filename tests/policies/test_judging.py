"""What all rules share: settings, exemptions, levels, unknown values and secrets."""

import json
from dataclasses import replace
from datetime import date
from unittest import mock

import pytest

from policies.config_file import read_settings
from policies.rules import RULES
from policies.server import Policies
from policies.settings import SettingsError
from tests.policies import good as g
from tests.policies.engine import UNKNOWN, RefusedError, judge, secret

OPEN_BUCKET = g.BUCKET.but(publicAccessPrevention=None)
RULE = "bucket-prevents-public-access"
DISABLED = {"enforcementLevel": "disabled"}
ACCOUNT = g.gcp("serviceaccount.Account", "app")
AGENT = g.gcp("projects.ServiceIdentity", "gke")


def exemption(**keys):
    given = {"rule": RULE, "resource": "it", "reason": "Serves the public model cards"} | keys
    return {key: value for key, value in given.items() if value is not None}


def summary(found):
    return [(violation.rule, violation.level, violation.resource) for violation in found]


def advised(violation):
    keys = violation.message.partition("To exempt this one, write ")[2].removesuffix(".")
    return json.loads(f"{{{keys}}}")


def computed(resource, key, *sources, **changes):
    return replace(resource.but(**changes or {key: UNKNOWN}), sources={key: sources})


@pytest.mark.parametrize("resource", ["it", OPEN_BUCKET.urn])
def test_an_exemption_covers_one_rule_on_one_resource(resource):
    both = OPEN_BUCKET.but(uniformBucketLevelAccess=None)
    found = judge(both, OPEN_BUCKET.named("other"), exemptions=[exemption(resource=resource)])
    assert summary(found) == [
        ("bucket-uniform-access", "mandatory", "it"),
        (RULE, "mandatory", "other"),
    ]


def test_a_shared_name_frees_the_only_resource_that_breaks_the_rule():
    exempt = exemption(rule="production-is-protected")
    assert judge(g.BUCKET, g.DATABASE, production=True, exemptions=[exempt]) == []


@pytest.mark.parametrize("step", [1, -1])
def test_an_exemption_that_fits_several_frees_none_and_says_what_frees_each(step):
    stores = [replace(g.BUCKET, protect=False), g.REPOSITORY, g.DATABASE][::step]
    exempt = exemption(rule="production-is-protected")
    found = judge(*stores, production=True, exemptions=[exempt])
    narrowed = [exempt | advised(violation) for violation in found]
    assert sorted(each["type"] for each in narrowed) == sorted(store.type for store in stores)
    assert len(judge(*stores, production=True, exemptions=narrowed[:1])) == 2
    assert judge(*stores, production=True, exemptions=narrowed) == []
    assert judge(*stores, production=True, exemptions=[exempt, *narrowed[:2]]) == []


def test_resources_of_one_type_and_name_are_told_apart_by_urn():
    buckets = [OPEN_BUCKET, replace(OPEN_BUCKET, parent="other:index:Parent")]
    found = judge(*buckets, exemptions=[exemption(type=OPEN_BUCKET.type)])
    narrowed = [exemption(**advised(violation)) for violation in found]
    assert {each["resource"] for each in narrowed} == {bucket.urn for bucket in buckets}
    assert judge(*buckets, exemptions=narrowed) == []


def test_an_exemption_covers_a_value_that_is_not_known_yet():
    assert judge(g.BUCKET.but(publicAccessPrevention=UNKNOWN), exemptions=[exemption()]) == []


def test_an_exemption_covers_a_rule_about_the_whole_stack():
    assert summary(judge(g.GPU_POOL, maxAccelerators=8)) == [
        ("accelerator-budget", "mandatory", "stack")
    ]
    exempt = exemption(rule="accelerator-budget", resource="stack", expires="2999-01-01")
    assert judge(g.GPU_POOL, maxAccelerators=8, exemptions=[exempt]) == []


def test_an_exemption_holds_through_its_last_day():
    config = {"settings": {"exemptions": [exemption(expires="2027-03-01")]}}
    assert read_settings(config, RULES, date(2027, 3, 1)).exemptions
    with pytest.raises(SettingsError, match="expired on 2027-03-01"):
        read_settings(config, RULES, date(2027, 3, 2))


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"expires": "2020-01-01"}, "settings.exemptions.0: the exemption of it from"),
        ({"expires": "soon"}, "0.expires: is not a date. Write it as YYYY-MM-DD"),
        ({"expires": 32503680000}, "0.expires: is not a date"),
        ({"expires": "2999-02-30"}, "0.expires: "),
        ({"reason": None}, "0.reason: is missing"),
        ({"reason": " " * 20}, "0.reason: .* at least 10 characters"),
        ({"resource": "*"}, "0.resource: takes no wildcard"),
        ({"type": "Bucket"}, "0.type: is not a type. Copy it from the violation"),
        ({"rule": "bucket-uniform"}, "Did you mean bucket-uniform-access"),
        ({"until": "2999-01-01"}, "0.until: .* rule, resource, reason, expires"),
    ],
)
def test_a_bad_exemption_stops_the_run(keys, error):
    with pytest.raises(RefusedError, match=error):
        judge(exemptions=[exemption(**keys)])


def test_every_bad_setting_is_named_at_once():
    config = {"secure-bot": {"enforcementLevel": "advisory"}, "accelerator-budget": {"max": 1}}
    with pytest.raises(RefusedError) as caught:
        judge(config=config, production="yes", maxAccelerators=-1, budget=8)
    for part in (
        "secure-bot: is not a rule of this pack. Did you mean secure-boot?",
        "accelerator-budget: takes only enforcementLevel",
        "settings.production: must be true, false, or a list",
        "settings.maxAccelerators: ",
        "settings.budget: is not a known key",
    ):
        assert part in str(caught.value)


def test_levels_can_be_changed():
    config = {
        RULE: {"enforcementLevel": "advisory"},
        "accelerator-budget": {"enforcementLevel": "disabled"},
        "bucket-uniform-access": {"enforcementLevel": "disabled"},
        "repository-has-cleanup": {"enforcementLevel": "mandatory"},
    }
    bad = [g.gcp("storage.Bucket"), g.GPU_POOL, g.gcp("artifactregistry.Repository")]
    assert summary(judge(*bad, config=config, maxAccelerators=1)) == [
        (RULE, "advisory", "it"),
        ("repository-has-cleanup", "mandatory", "it"),
    ]


def test_one_rule_alone_still_gets_settings_and_inputs():
    config = {"all": DISABLED, "accelerator-budget": {"enforcementLevel": "mandatory"}}
    found = judge(OPEN_BUCKET, g.GPU_POOL, config=config, maxAccelerators=8)
    assert summary(found) == [("accelerator-budget", "mandatory", "stack")]


@pytest.mark.parametrize(
    ("config", "error"),
    [
        ({"all": DISABLED, RULE[:-1]: {"enforcementLevel": "mandatory"}}, f"Did you mean {RULE}?"),
        ({"setings": {"maxAccelerators": 8}}, "Did you mean settings?"),
    ],
)
def test_a_section_that_no_enabled_policy_reads_is_checked_too(config, error):
    with pytest.raises(RefusedError, match=error):
        judge(OPEN_BUCKET, config=config)


def test_only_policies_with_findings_are_called_and_the_result_is_the_same():
    stack = [OPEN_BUCKET, g.GPU_POOL, g.INGRESS, computed(g.BUCKET_GRANT, "member")]
    with mock.patch.object(Policies, "__iter__", list.__iter__):
        expected = judge(*stack)
    with mock.patch.object(
        Policies, "findings", autospec=True, side_effect=Policies.findings
    ) as calls:
        assert judge(*stack) == expected
    about_bucket = [
        policy
        for _, policy, args in (call.args for call in calls.call_args_list)
        if getattr(args, "urn", None) == OPEN_BUCKET.urn
    ]
    assert about_bucket == ["settings", RULE]


def test_an_unknown_value_is_reported_and_hides_no_other_violation():
    found = judge(g.gcp("storage.Bucket", publicAccessPrevention=UNKNOWN))
    assert summary(found) == [
        (RULE, "advisory", "it"),
        ("bucket-uniform-access", "mandatory", "it"),
    ]
    assert "publicAccessPrevention in it can't be known during preview" in found[0].message


def test_what_a_rule_finds_before_an_unknown_value_still_blocks():
    found = judge(g.DEPLOYMENT.but(spec__template__spec__containers=[{"image": "a"}, UNKNOWN]))
    assert ("image-is-pinned", "advisory", "app") in summary(found)
    images = [{"image": "a"}, {"image": UNKNOWN}]
    found = judge(g.DEPLOYMENT.but(spec__template__spec__containers=images))
    assert [violation.level for violation in found] == ["mandatory", "advisory"]


def test_an_unknown_value_blocks_a_stack_rule_and_hides_no_other_violation():
    unnamed = g.INGRESS.but(spec__defaultBackend__service__name=UNKNOWN).named("a")
    found = judge(unnamed, g.INGRESS.named("b"), g.FRONTEND)
    assert summary(found) == [("ingress-has-iap", "mandatory", name) for name in "ab"]
    assert "spec.defaultBackend.service.name can't be known" in found[0].message


def test_values_from_resources_of_the_same_run_are_judged_by_their_origin():
    network, team = g.gcp("compute.Network", name="ml"), g.team("team")
    vm, subnet = g.gcp("compute.Instance"), g.gcp("compute.Subnetwork", privateIpGoogleAccess=True)
    stack = [
        computed(g.BUCKET_GRANT, "member", ACCOUNT),
        computed(g.PROJECT_GRANT.but(role="roles/compute.networkAdmin"), "member", AGENT),
        computed(g.CLUSTER, "network", network),
        computed(g.DENY, "metadata", team, metadata__namespace=UNKNOWN),
        g.gcp("compute.TargetHttpsProxy", sslPolicy=UNKNOWN),
        computed(vm, "networkInterfaces", subnet, networkInterfaces=[{"subnetwork": UNKNOWN}]),
        computed(vm.named("b"), "serviceAccount", ACCOUNT, serviceAccount__email=UNKNOWN),
    ]
    assert judge(ACCOUNT, AGENT, network, subnet, team, *stack) == []


def test_an_origin_can_also_prove_a_violation():
    network = g.gcp("compute.Network", name="default")
    found = judge(
        ACCOUNT,
        network,
        computed(g.PROJECT_GRANT.but(role="roles/container.admin"), "member", ACCOUNT),
        computed(g.CLUSTER, "network", network),
        computed(g.WRITER, "member", ACCOUNT),
        computed(g.POOL, "nodeConfig", ACCOUNT, nodeConfig__serviceAccount=UNKNOWN),
    )
    assert {(violation.rule, violation.level) for violation in found} == {
        (rule, "mandatory")
        for rule in ("no-admin-account", "no-default-network", "few-image-writers")
    }


def test_an_unclear_origin_stays_unknown():
    grant = computed(g.BUCKET_GRANT, "member", ACCOUNT, AGENT)
    found = judge(ACCOUNT, AGENT, grant.named("a"), grant.named("b"))
    [advice] = [violation for violation in found if violation.rule == "no-public-access"]
    assert advice.level == "advisory"
    assert "member in a, member in b can't be known" in advice.message


def test_a_rule_that_waited_for_an_origin_keeps_its_id_level_and_resource():
    grant = computed(g.PROJECT_GRANT.but(role="roles/container.admin"), "member", ACCOUNT)
    for level, expected in (
        ("advisory", [("no-admin-account", "advisory", "it")]),
        ("disabled", []),
    ):
        config = {"no-admin-account": {"enforcementLevel": level}}
        assert summary(judge(ACCOUNT, grant, config=config)) == expected


def test_an_input_that_cannot_be_read_does_not_pass():
    [found] = judge(g.FIREWALL.but(sourceRanges=[secret("planted")]))
    assert (found.rule, found.level) == ("no-open-firewall", "mandatory")
    assert "planted" not in found.message


def test_secret_inputs_are_judged_and_never_shown():
    bindings = [{"role": "roles/container.admin", "members": ["serviceAccount:planted"]}]
    found = judge(
        g.DEPLOYMENT.but(spec=secret({"template": g.pod("planted:latest")})),
        g.RELEASE.but(chart=secret("planted"), version=None),
        g.gcp("projects.IAMPolicy", policyData=secret(json.dumps({"bindings": bindings}))),
    )
    assert {"image-is-pinned", "chart-is-pinned", "no-admin-account"} <= {f.rule for f in found}
    assert "planted" not in str(found)
    assert "The image [spec.template.spec.containers.0.image] can change" in str(found)


def test_an_unknown_list_gets_no_stand_in():
    unknown_list = "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2"
    binding = g.gcp("storage.BucketIAMBinding", role="roles/storage.objectViewer")
    binding = replace(binding.but(members=unknown_list), sources={"members": [ACCOUNT]})
    assert "advisory" in [f.level for f in judge(ACCOUNT, binding) if f.rule == "no-public-access"]
