"""Stack files as people write them."""

import codecs
import json
from pathlib import Path

import pytest

from gke_ml.plan import plan_config, plan_file
from gke_ml.spec import StackFileError, config_from_file, config_from_pulumi
from gke_ml.spec.document import MAX_BYTES, LimitError, parse_document
from gke_ml.spec.quantity import parse_cpu, parse_mebibytes
from gke_ml.spec.scalars import read_plain, without_spellings

HERE = Path(__file__).parent
HEAD = "config:\n  gcp:project: acme-ml\n  gcp:region: us-central1\n  gke-ml:name: ml\n"
DELIVERED = {"gcp:project": "acme-ml", "gcp:region": "us-central1", "gke-ml:name": "ml"}
SECRET = "planted-secret-value"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "Pulumi.dev.yaml"


def error_of(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(StackFileError) as caught:
        plan_file(file)
    return str(caught.value)


def env(value):
    return "  gke-ml:teams: {a: {ray: {r: {env: {X: " + value + "}}}}}"


def pool(settings):
    return "  gke-ml:pools: {l4: {accelerator: l4, " + settings + "}}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_messy_file_means_the_same_as_the_clean_one(file, encoding, newline):
    file.write_text((HERE / "messy.yaml").read_text("utf-8"), encoding, newline=newline)
    stack = plan_file(file).stack
    assert stack == plan_file(HERE / "clean.yaml").stack
    large = stack.teams["research"].ray["train"].workers["large"]
    assert (large.cpu, large.memory, large.max_replicas) == (500, 32 * 1024, 4)


# What the Pulumi CLI 3.125 printed for each.
@pytest.mark.parametrize(
    ("written", "delivered"),
    [
        *((text, text) for text in ["no", "y", "on", "10:30", "4x4", "=", "2027-13-01"]),
        ("1_000", 1000),
        ("0o17", 15),
        ("007", 7),
        ("089", 89),
        ("1e3", 1000),
        ("1.", 1),
        (".5", 0.5),
        ("9007199254740993", 9007199254740993),
        ("2027-1-1", "2027-01-01 00:00:00 +0000 UTC"),
        ("2027-01-01 08:00:00", "2027-01-01 08:00:00 +0000 UTC"),
        ("2027-01-01T08:00:00.5Z", "2027-01-01 08:00:00.5 +0000 UTC"),
        ("2027-01-01T08:00:00+02:00", "2027-01-01 08:00:00 +0200 +0200"),
    ],
)
def test_scalars_are_read_as_the_cli_reads_them(written, delivered):
    assert without_spellings(read_plain(written)) == delivered


@pytest.mark.parametrize(
    ("text", "mib"),
    [("32Gi", 32768), ("32 GiB", 32768), ("32\xa0gib", 32768), ("32G", 30518), ("1.5Gi", 1536)],
)
def test_sizes(text, mib):
    assert parse_mebibytes(text) == mib


@pytest.mark.parametrize(
    ("parse", "text", "cause"),
    [
        (parse_mebibytes, "32", "Add a unit"),
        (parse_mebibytes, "512m", "Write 512Mi"),
        (parse_mebibytes, "1,5Gi", "is not a size"),
        (parse_cpu, "0", "is not an amount of CPU"),
        (parse_cpu, "2Gi", "is not an amount of CPU"),
    ],
)
def test_ambiguous_quantities_are_refused(parse, text, cause):
    with pytest.raises(ValueError, match=cause):
        parse(text)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (pool("maxNode: 2"), "pools.l4.maxNode: unknown key. Did you mean maxNodes?"),
        (pool("max_nodes: 2"), "Did you mean maxNodes?"),
        (pool("maxNodes:2"), "Put a space after the colon"),
        (pool("maxNodes: 010"), "octal"),
        (pool("maxNodes: 1.000"), "no unit or separators"),
        (pool("maxNodes: true"), "whole number"),
        (pool("maxNodes: 2, maxNodes: 3"), "duplicate key maxNodes, first on line 5"),
        (pool("<<: {}, <<: {}"), "Write <<: [*a, *b]"),
        (pool("<<: 3"), "merges mappings only"),
        (pool("maxNodes: 2, capacity: spott"), "Did you mean spot?"),
        ("  gke-ml:pool: {}", "Did you mean pools?"),
        ("  gke-ml:region: us-east1", "Did you mean gcp:region?"),
        ("  gkeml:pools: {}", "Write gke-ml:pools"),
        ("  name: other", "with and without gke-ml:"),
        ("gke-ml:pools: {}", "is outside config:"),
        ("  gke-ml:labels: true", "a=b,c=d"),
        ("  gke-ml:labels: [a]", "must be a mapping"),
        ("  gke-ml:cluster: autopilot", "must be a mapping of settings, as in {key: value}"),
        ("""  gke-ml:labels: '{"a": "b", "a": "c"}'""", "duplicate key a"),
        ("  gke-ml:teams: {a: {members: [ada@example.com]}}", "Write user:ada@example.com"),
        ("  gke-ml:teams: {a: {members: [user: ada@example.com]}}", "space after its colon"),
        ("  gke-ml:teams: {a: {members: [~]}}", "is empty"),
        ("  gke-ml:teams: {null: {}}", "would rewrite this key"),
        ("  gke-ml:charts: {kueue: {values: {007: a}}}", "would rewrite this key"),
        *((env(text), "Put it in quotes") for text in ["2.50", "007", "True", "2027-1-1", "1e3"]),
        (env(".inf"), "cannot read this number"),
        (env("12345678901234567890"), "cannot read this number"),
        (env("!Ref x"), "YAML tag"),
        (env("{{ x }}"), "a key must be plain text"),
        ("--- {config: {}}", "only the first YAML document"),
        ("\tgke-ml:labels: {}", "indented with a tab"),
        ("  gke-ml:labels:\xa0a=b\n  gke-ml:pools: {}", "no-break space"),
        ("```", "Markdown code fence"),
        ("<<<<<<< HEAD\n  gke-ml:pools: {}", "merge conflict"),
        ("  gke-ml:labels: \x1b[2J", "control character"),
    ],
)
def test_a_mistake_gets_its_cause_and_line(file, line, cause):
    [message] = error_of(file, f"{HEAD}{line}\n").splitlines()
    assert cause in message
    assert message.endswith("(line 5)")


def test_all_problems_come_at_once_in_the_order_of_their_lines(file):
    lines = [pool("maxNodes: x"), "  gke-ml:datasets: {d: {readers: [nobody]}}", env("007")]
    messages = error_of(file, HEAD + "\n".join(lines)).splitlines()
    assert [message[-8:] for message in messages] == ["(line 5)", "(line 6)", "(line 7)"]


@pytest.mark.parametrize("content", ["", "# nothing\n", "config:\n", "[1]", "name: gke-ml"])
def test_a_file_without_settings_is_named_as_such(file, content):
    assert "no config: section" in error_of(file, content)


def test_a_missing_key_is_named_with_its_prefix(file):
    assert "Add gke-ml:name under config:" in error_of(file, HEAD.replace("gke-ml:name", "x:y"))


def test_other_encodings_and_unreadable_files_are_explained(file):
    assert "Save the file as UTF-8. (line 5)" in error_of(file, f"{HEAD}# é\n".encode("latin-1"))
    with pytest.raises(StackFileError, match="cannot read"):
        plan_file(file.parent)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"  gke-ml:secrets: {{hf: {SECRET}}}", "secrets.hf: is not encrypted"),
        (f"  gke-ml:secrets: {{hf: {{secure: [{SECRET}]}}}}", "secrets.hf: is not encrypted"),
        (f"""  gke-ml:secrets: '{{"hf": {{"secure": "{SECRET}"}}}}'""", "is not encrypted"),
        (f"  gke-ml:secrets: {SECRET}", "must map names to secrets"),
        (f"  gke-ml:secrets: [{SECRET}]", "must map names to secrets"),
        (f"  gke-ml:secrets: {{hf: *{SECRET}}}", "needs an &anchor"),
        (f"  gke-ml:secrets: {{hf: !{SECRET} }}", "YAML tag"),
        (f'  gke-ml:secrets: {{hf: "{SECRET}}}', "not valid YAML"),
        (f"  gke-ml:iap: {{clientId: a, clientSecret: {SECRET}}}", "must be {secret: NAME}"),
        (env(f"{{secure: {SECRET}}}"), "env.X: holds a secret"),
    ],
)
def test_a_secret_never_appears_in_an_error(file, line, cause):
    message = error_of(file, f"{HEAD}{line}\n")
    assert cause in message
    assert SECRET not in message


def test_a_decrypted_secret_is_withheld_even_without_the_file():
    raw = config_from_pulumi(DELIVERED | {"gke-ml:mirror": SECRET}, ["gke-ml:mirror"])
    with pytest.raises(StackFileError, match="mirror: holds a secret"):
        plan_config(raw)
    assert SECRET not in repr(raw)


def aliases(first, copies, levels):
    rows = (f"a{i + 1}: &a{i + 1} [{f'*a{i},' * copies}]" for i in range(levels))
    return "\n".join([f"a0: &a0 {first}", *rows])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * (MAX_BYTES + 1), "larger than"),
        ("[" * 100_000, "nests deeper"),
        (aliases("x", 1, 50), "nests deeper"),
        (aliases("x", 10, 12), "200,000 values"),
        (aliases("x" * 100_000, 30, 1), "2,000,000 characters"),
        (
            aliases(json.dumps(dict.fromkeys(range(999))), 0, 0) + "\nb:" + "\n- <<: *a0" * 999,
            "values",
        ),
    ],
    ids=["size", "nesting", "nested aliases", "alias bomb", "long text", "merges"],
)
def test_limits(text, limit):
    with pytest.raises(LimitError, match=limit):
        parse_document(text.encode())


def test_json_in_a_string_obeys_the_limits(file):
    assert "nests deeper" in error_of(file, f"{HEAD}  gke-ml:charts: '{'[' * 400}{']' * 400}'")


def test_a_flood_of_problems_is_counted(file):
    messages = error_of(file, HEAD + "".join(f"  gke-ml:k{i}: 1\n" for i in range(600)))
    assert "100 more problems are not shown." in messages
    assert len(messages.splitlines()) == 501


@pytest.mark.parametrize(("length", "warnings"), [(130_000, 0), (132_000, 1)])
def test_a_config_that_pulumi_cannot_hand_over_gets_a_warning(file, length, warnings):
    half = "x" * (length // 2)
    file.write_text(HEAD + env(f"{half}, Y: {half}"))
    assert sum("cannot start a program" in str(w) for w in plan_file(file).warnings) == warnings


def test_a_key_without_a_prefix_belongs_to_the_project(file):
    file.write_text(f"{HEAD}  onDestroy: keep-data\n")
    assert plan_file(file).stack.on_destroy == "keep-data"
    (file.parent / "Pulumi.yaml").write_text("name: platform")
    [message] = error_of(file, f"{HEAD}  onDestroy: keep-data\n  greeting: hello\n").splitlines()
    assert message.startswith("platform:onDestroy: gke-ml would ignore this key. Write gke-ml:onD")


@pytest.mark.parametrize(
    "key", ["storageCustomEndpoint", "accessToken", "credentials", "impersonateServiceAccount"]
)
def test_a_stack_file_cannot_redirect_or_hold_googles_credentials(file, key):
    message = error_of(file, f"{HEAD}  gcp:zone: us-central1-a\n  gcp:{key}: hunter2\n")
    assert message.startswith(f"gcp:{key}: sets Pulumi's credentials")
    assert "hunter2" not in message
    assert "gcp:zone" not in message


def test_a_stack_file_that_pulumi_did_not_read_is_ignored(file):
    file.write_bytes(codecs.BOM_UTF8 + f"{HEAD}gke-ml:pools: {{}}".encode())
    assert config_from_pulumi(DELIVERED, [], file).problems == config_from_file(file).problems != []
    assert config_from_pulumi(DELIVERED | {"gke-ml:name": "other"}, [], file).problems == []
