"""What a model becomes: vLLM's command, its pod, and the errors that come before any of it."""

import json
import shlex
import subprocess

import pytest

from gke_ml.catalog.models import open_models
from gke_ml.plan.models import vllm
from gke_ml.plan.pods.image_defaults import DRIVER_LIBRARIES
from gke_ml.spec.models import Model
from gke_ml.spec.workloads import Service
from tests.support.models import LLAMA, QWEN, command_of, keys, option, served
from tests.support.stacks import CHECKOUT, planned, refusal, warnings_of

V5E = {"accelerator": "v5e", "topology": "2x2"}


def container_of(service):
    return service.specs["chat"]["template"]["spec"]["containers"][0]


def test_a_source_and_a_pool_give_a_server_without_a_warning():
    plan = planned(**keys())
    [service] = plan.teams["lab"].services
    assert warnings_of(plan) == ""
    assert shlex.join(command_of(service)) == (
        f"vllm serve {QWEN} --served-model-name chat {QWEN} --port 8000 --tensor-parallel-size 1 "
        "--max-model-len auto --shutdown-timeout 1790"
    )
    container, template = container_of(service), service.specs["chat"]["template"]
    assert container["image"] == vllm.GPU_IMAGE
    assert container["ports"] == [{"containerPort": 8000}]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert container[probe]["httpGet"] == {"path": "/health", "port": 8000}
    [home] = [variable["value"] for variable in container["env"] if variable["name"] == "HOME"]
    assert {"name": "user-home", "mountPath": home} in container["volumeMounts"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert "/dev/shm" in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert template["spec"]["serviceAccountName"] == "ml-server"
    assert {
        "autoscaling.knative.dev/min-scale": "0",
        "autoscaling.knative.dev/max-scale": "1",
        "autoscaling.knative.dev/scale-down-delay": "900s",
        "serving.knative.dev/progress-deadline": "2100s",
    }.items() <= template["metadata"]["annotations"].items()


def test_a_gated_model_on_a_plain_pool_with_a_fallback_passes_and_changes_no_pool():
    pool = {
        "maxNodes": 6,
        "fallback": [{"capacity": "spot"}, {"accelerator": "a100", "maxNodes": 2}],
    }
    stack = keys(
        pool,
        source=LLAMA,
        token={"secret": "hf"},
        args=["--enable-prefix-caching"],
        allow={"namespaces": ["backend"], "cidrs": ["10.8.0.0/24"]},
    )
    plan = planned(**stack)
    assert "models" not in warnings_of(plan)
    assert plan.pools == planned(**stack | {"teams": {"lab": {}}}).pools


@pytest.mark.parametrize(
    ("model", "cuda", "driver", "needed"),
    [
        ({}, "13.0", "535.261.03", True),
        ({}, "13.0", "570.172.08", True),
        ({}, "13.0", "580.65.06", False),
        ({}, "13.0", "615.20", False),
        ({"image": "vllm/vllm-openai:v0.35.0"}, "13.0", "535.261.03", True),
        ({"image": "vllm/vllm-openai:v0.8.0"}, "12.4", "570.172.08", False),
    ],
)
def test_only_cuda_13_on_an_old_driver_gets_the_compatibility_libraries(
    tmp_path, model, cuda, driver, needed
):
    root = tmp_path / "root"
    (root / f"usr/local/cuda-{cuda}/compat").mkdir(parents=True)
    (mounted := root / DRIVER_LIBRARIES.lstrip("/")).mkdir(parents=True)
    for name in ("libcuda.so.1", f"libcuda.so.{driver}"):
        (mounted / name).touch()
    stand_in = tmp_path / "vllm"
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$$" "$LD_LIBRARY_PATH" "$@" >&2\n')
    stand_in.chmod(0o755)
    awkward = "a b; $(exit 1) $HOME * 'c"
    container = container_of(served(args=["--chat-template", awkward], **model))
    [path] = [v["value"] for v in container["env"] if v["name"] == "LD_LIBRARY_PATH"]
    # As the kubelet hands it over, with the container's files under `root`.
    command = [
        word.replace("$$", "$").replace("/usr/local", f"{root}/usr/local")
        for word in container["command"]
    ]
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "LD_LIBRARY_PATH": path}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        pid, seen, *words = process.communicate()[1].splitlines()
    assert int(pid) == process.pid  # so vLLM itself gets the signal to stop
    assert seen == (f"{root}/usr/local/cuda/compat:{path}" if needed else path)
    assert (words[:2], words[-1]) == (["serve", QWEN], awkward)


def test_a_model_takes_every_key_of_a_service_but_its_platform_and_command():
    assert Service.model_fields.keys() - Model.model_fields.keys() == {"platform", "command"}


def test_one_key_of_the_security_context_leaves_vllms_user():
    context = container_of(served(securityContext={"readOnlyRootFilesystem": True}))
    wanted = {"runAsUser": 2000, "runAsGroup": 0, "readOnlyRootFilesystem": True}
    assert wanted.items() <= context["securityContext"].items()


@pytest.mark.parametrize(("pool", "image"), [({}, "vllm-openai"), (V5E, "vllm-tpu")])
def test_the_image_comes_through_the_mirror(pool, image):
    service = served(pool, stack={"mirror": "example.com/m"})
    assert container_of(service)["image"] == f"example.com/m/vllm/{image}:v{vllm.VERSION}"


def test_the_token_reaches_vllm_from_the_teams_secret():
    plan = planned(**keys(source=LLAMA, token={"secret": "hf"}))
    [token] = [v for v in container_of(plan.teams["lab"].services[0])["env"] if "valueFrom" in v]
    assert (token["name"], token["valueFrom"]["secretKeyRef"]["key"]) == ("HF_TOKEN", "hf")
    assert plan.teams["lab"].secrets == ["hf"]


DATASETS = {"w": {"bucket": {"existing": "theirs"}, "readers": ["lab"]}, "closed": {}}


@pytest.mark.parametrize(
    ("source", "folder"),
    [
        ("/data/m/Llama-3.1-8B-Instruct/", "/data/m/Llama-3.1-8B-Instruct"),
        ("gs://acme-ml-ml-lab/llama-3.1-8b-instruct", "/data/llama-3.1-8b-instruct"),
        (f"gs://theirs/{LLAMA}", f"/datasets/w/{LLAMA}"),
        (f"/datasets/w/{LLAMA}", f"/datasets/w/{LLAMA}"),
    ],
)
def test_a_folder_is_read_from_its_mount_and_known_by_its_name(source, folder):
    service = served(source=source, stack={"datasets": DATASETS})
    assert command_of(service)[2:6] == [folder, "--served-model-name", "chat", "--port"]
    assert option(service, "--safetensors-load-strategy") == "prefetch"
    assert service.model.fit.weights_mib == open_models()[LLAMA].weights_mib


@pytest.mark.parametrize(
    "args",
    [
        ["--max-model-len", 4096, "--tensor-parallel-size", 2],
        ["--max_model_len=4K", "-tp", "2"],
        ["--max-model=4.096k", "-tp=1", "--tensor-parallel=2"],
    ],
)
def test_args_replace_derived_options_in_every_spelling_that_vllm_takes(args):
    service = served({"gpusPerNode": 4}, args=args)
    derived = command_of(service)[: -len(args)]
    assert command_of(service)[-len(args) :] == list(map(str, args))
    assert not {"--max-model-len", "--tensor-parallel-size"} & set(derived)
    assert (service.pod.size.accelerators, service.model.context_length) == (2, 4096)


def test_other_kinds_of_parallelism_get_their_gpus():
    service = served({"gpusPerNode": 8}, args=["-dp", "2", "--max-model-len=8k"])
    assert (service.pod.size.accelerators, option(service, "--tensor-parallel-size")) == (2, "1")


@pytest.mark.parametrize(
    ("pool", "source", "size", "length"),
    [
        (V5E, QWEN, "4", "32768"),
        ({"accelerator": "v5e"}, "Qwen/Qwen3-4B-Instruct-2507", "1", "32768"),
        ({"accelerator": "tpu7x", "zones": "us-central1-c"}, QWEN, "8", "32768"),
    ],
)
def test_a_tpu_gets_every_device_and_a_number_for_its_context(pool, source, size, length):
    service = served(pool, source=source)
    assert container_of(service)["command"][0] == "vllm"
    assert option(service, "--tensor-parallel-size") == size
    assert option(service, "--max-model-len") == length


def test_an_image_of_ones_own_gets_no_recent_option_and_no_shell():
    service = served(source="/data/Qwen3-8B", image="example.com/vllm:1")
    assert container_of(service)["command"][5:] == [
        *("--port", "8000", "--tensor-parallel-size", "1", "--max-model-len", "16384")
    ]


@pytest.mark.parametrize(
    ("model", "path", "name"),
    [
        ({}, "/v1/chat/completions", "chat"),
        ({"args": ["--served-model-name", "it's", "b"]}, "/v1/chat/completions", "it's"),
        ({"source": "Qwen/Qwen3-Embedding-0.6B"}, "/v1/embeddings", "chat"),
    ],
)
def test_the_curl_asks_for_the_name_that_vllm_serves(model, path, name):
    team = planned(**keys(**model)).teams["lab"]
    _, url, *_, body = shlex.split(team.services[0].access(team.scope)["curl"])
    assert url == f"http://lab-chat.gke-ml-proxies{path}"
    assert json.loads(body)["model"] == name == option(team.services[0], "--served-model-name")


def test_the_curl_takes_an_api_key_from_the_callers_shell():
    team = planned(**keys(env={"VLLM_API_KEY": {"secret": "hf"}})).teams["lab"]
    curl = team.services[0].access(team.scope)["curl"]
    assert curl.endswith(' -H "Authorization: Bearer $VLLM_API_KEY"')


@pytest.mark.parametrize(
    ("pool", "model", "message"),
    [
        ({}, {"source": LLAMA}, f"chat: {LLAMA} is gated"),
        ({}, {"token": {"secret": "no"}}, "chat.token: there is no secret no"),
        ({}, {"token": {"secret": "hf"}, "env": {"HF_TOKEN": ""}}, "token sets this variable"),
        ({}, {"source": "https://huggingface.co/a/b"}, "is not a model's id"),
        ({}, {"source": "/data/../etc"}, "is not a model's id"),
        ({}, {"source": "/database/a"}, "is not a model's id"),
        ({}, {"source": "gs://theirs-too/a"}, "{bucket: {existing: theirs-too}, readers: [lab]}"),
        ({}, {"source": "/datasets/closed/a"}, "Add it to datasets.closed.readers"),
        ({}, {"source": "/datasets/close"}, "there is no data set close"),
        ({}, {"shape": {"layers": 3}}, "lacks weights, attentionHeads, kvHeads, headDim and"),
        ({}, {"shape": {"like": "Qwen/Qwen3-8"}}, f"Did you mean {QWEN}?"),
        ({}, {"args": ["--port=1"]}, "chat.args: --port cannot be used"),
        ({}, {"args": ["--api_key", "k"]}, "VLLM_API_KEY: {secret: NAME}"),
        ({}, {"args": ["--max-model-len 4096"]}, "Write OPTION=VALUE"),
        ({}, {"args": ["vllm", "serve"]}, "'vllm' is not an option"),
        ({}, {"args": ["--max-model-len"]}, "needs a number of tokens"),
        ({}, {"args": ["--gpu-memory-utilization=95"]}, "needs a fraction"),
        ({}, {"args": ["--host", "localhost"]}, "--host needs 0.0.0.0"),
        ({}, {"args": ["--nnodes=2"]}, "one pod on one node"),
        ({}, {"args": ["-tp=2"]}, "over 2 devices, and a pod on pool p can have 1"),
        ({"gpusPerNode": 4}, {"args": ["-tp=2"], "accelerators": 1}, "and accelerators is 1"),
        ({"gpusPerNode": 4}, {"args": ["-tp=3"]}, "does not suit its 32 attention heads"),
        ({}, {"accelerators": 2}, "a node of pool p has 1 GPU, not 2"),
        ({}, {"port": 8012}, "chat.port: Knative uses ports"),
        ({"accelerator": "v100"}, {}, "does not support v100"),
        ({"accelerator": "t4"}, {"source": "openai/gpt-oss-20b"}, "needs bfloat16"),
        ({"accelerator": "h100", "capacity": "queued"}, {}, "pool p is queued"),
        (V5E | {"topology": "4x4", "maxNodes": None, "maxSlices": 1}, {}, "a single-host pool"),
        ({}, {"pool": "system"}, "pool system has no accelerators"),
    ],
)
def test_what_would_fail_later_is_refused(pool, model, message):
    assert message in refusal(**keys(pool, stack={"datasets": DATASETS}, **model))


def test_a_service_cannot_have_a_models_name():
    stack = keys()
    stack["teams"]["lab"]["services"] = {"chat": {"image": "example.com/api:1"}}
    assert "is already used by teams.lab.services.chat" in refusal(**stack)


def test_the_page_names_the_pinned_images():
    page = (CHECKOUT / "docs" / "serving.md").read_text()
    assert all(i.removeprefix("docker.io/") in page for i in (vllm.GPU_IMAGE, vllm.TPU_IMAGE))
