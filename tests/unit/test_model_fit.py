"""Whether a model fits its accelerators and its disk, and what `check` says would."""

import io
import re

import pytest
import yaml
from rich.console import Console

from gke_ml.catalog.models import open_models
from gke_ml.report.model_fits import model_fits, print_model_fits
from tests.support.models import LLAMA, QWEN, command_of, keys, option, served
from tests.support.stacks import CHECKOUT, planned, refusal, warnings_of

GIB = 1024
H100 = {"accelerator": "h100", "gpusPerNode": 8}
QWEN_32B, LLAMA_70B = "Qwen/Qwen3-32B", "meta-llama/Llama-3.3-70B-Instruct"
TOKEN = {"secret": "hf"}
AUTOPILOT = {"cluster": {"mode": "autopilot"}}


def warned(pool=None, /, **more):
    plan = planned(**keys(pool, **more))
    return "\n".join(str(each) for each in plan.warnings if "models" in each.path)


# As GoogleCloudPlatform/accelerated-platforms deploys them.
@pytest.mark.parametrize(
    ("source", "tokens", "gpus", "weights_gib", "request_gib", "budget_gib"),
    [(QWEN_32B, 32768, 1, 61, 8, 75.6), (LLAMA_70B, 131072, 4, 131, 40, 302.5)],
)
def test_the_estimate_gives_googles_configurations(
    source, tokens, gpus, weights_gib, request_gib, budget_gib
):
    args = [f"--max-model-len={tokens}", "--gpu-memory-utilization=0.95"]
    model = {"source": source, "token": TOKEN, "args": args}
    service = served(H100, **model)
    fit = service.model.fit
    assert service.pod.size.accelerators == fit.tensor_parallel == gpus
    assert round(fit.weights_mib / GIB) == weights_gib
    assert round(fit.cache_mib / fit.cache_tokens * tokens / GIB) == request_gib
    assert round(fit.budget_mib / GIB, 1) == budget_gib
    assert warned(H100, **model) == ""


def test_weights_that_fit_without_room_for_the_context_only_warn():
    args = ["--max-model-len=131072", "--gpu-memory-utilization=0.95"]
    warning = warned(H100, source=LLAMA_70B, token=TOKEN, args=args, accelerators=2)
    assert "may not start with a context of 131,072. Set accelerators to 4. Or lower" in warning


def test_the_fix_is_a_count_or_else_the_smallest_pool_that_the_stack_has():
    assert refusal(**keys(H100, source=LLAMA_70B, token=TOKEN, accelerators=1)).endswith(
        "its weights take 131.4Gi, and vLLM can use only 73.2Gi on 1 x h100. Set accelerators to 2."
    )
    stack = keys(source=QWEN_32B)
    for name, accelerator in {"a": "h200", "b": "a100-80gb", "c": "t4"}.items():
        stack["pools"][name] = {"accelerator": accelerator, "maxNodes": 1, "capacity": "spot"}
    assert refusal(**stack).endswith("Use pool b.")


@pytest.mark.parametrize(
    ("pool", "source", "stack"),
    [
        ({}, QWEN_32B, {}),
        ({}, "Qwen/Qwen3-235B-A22B", AUTOPILOT),
        ({}, "meta-llama/Llama-3.1-405B-Instruct", {}),
        ({"accelerator": "v5e"}, QWEN_32B, {}),
        ({"accelerator": "a100", "sharing": {"mig": "1g.5gb"}}, QWEN, {}),
    ],
)
def test_the_pool_that_a_refusal_names_does_hold_the_model(pool, source, stack):
    source = f"/data/{source}"
    advice = refusal(**keys(pool, source=source, stack=stack)).partition("Use a pool with ")[2]
    advised = yaml.safe_load(advice.removesuffix("."))
    assert warned(advised, source=source, stack=stack) == ""


def test_the_advice_is_the_least_and_admits_when_there_is_none():
    assert refusal(**keys(source=QWEN_32B)).endswith("{accelerator: l4, gpusPerNode: 4}.")
    huge = {"like": QWEN, "weights": "9Ti"}
    assert "No single GPU node in us-central1 holds it" in refusal(**keys(shape=huge))


def test_the_smallest_pool_is_that_with_the_smallest_node():
    # Four B200 have less memory, but they are sold in nodes of eight.
    advice = refusal(**keys(H100 | {"capacity": "spot"}, source="deepseek-ai/DeepSeek-R1"))
    assert "Use a pool with {accelerator: rtx-pro-6000, gpusPerNode: 8," in advice


def test_an_option_that_keeps_a_model_from_fitting_is_named():
    small_share = refusal(**keys(args=["--gpu-memory-utilization=0.5"]))
    assert small_share.endswith("Raise --gpu-memory-utilization, or remove it.")
    endless = ["--max-model-len=10M"]
    assert warned(args=endless).count("so remove --max-model-len.") == 1
    assert "Or lower" not in warned(args=endless)
    assert refusal(**keys(source=QWEN_32B, args=endless)).endswith(
        "so remove --max-model-len. Use a pool with {accelerator: l4, gpusPerNode: 4}."
    )


def test_an_unknown_model_is_split_over_a_power_of_two_unless_args_say_otherwise():
    four, model = {"gpusPerNode": 4}, {"source": "acme/tuned", "accelerators": 3}
    assert option(served(four, **model), "--tensor-parallel-size") == "2"
    assert "will use 2 of its 3 devices" in warned(four, **model)
    assert "will use" not in warned(four, args=["-tp=3"], **model)


def test_an_unknown_model_warns_takes_the_node_and_can_be_described():
    unknown = {"source": "acme/tuned"}
    assert "chat.source: the catalog lacks acme/tuned" in warned(**unknown)
    assert served({"gpusPerNode": 2}, **unknown).pod.size.accelerators == 2
    by_hand = {"weights": "15623Mi", "layers": 36, "attentionHeads": 32, "kvHeads": 8}
    for shape in ({"like": QWEN}, by_hand | {"headDim": 128, "contextLength": 40960}):
        assert warned(shape=shape, **unknown) == ""
        assert served(shape=shape, **unknown).model.fit == served().model.fit


def test_options_that_save_memory_are_counted_or_given_the_benefit_of_the_doubt():
    halved = served(args=["--kv-cache-dtype=fp8"]).model.fit
    assert halved.cache_tokens // 2 == served().model.fit.cache_tokens
    assert "shape.weights" in warned(source="Qwen/Qwen3-14B", args=["-q", "fp8"])


def test_pods_that_share_a_gpu_each_take_their_part():
    shared = {"sharing": {"timeSharing": 3}}
    service = served(shared, source="Qwen/Qwen3-0.6B")
    assert option(service, "--gpu-memory-utilization") == "0.3"
    assert "vLLM can use only 6.8Gi on its share of one l4" in refusal(**keys(shared))
    partition = served({"accelerator": "a100-80gb", "sharing": {"mig": "3g.40gb"}})
    assert "--gpu-memory-utilization" not in command_of(partition)
    assert 34 * GIB < partition.model.fit.budget_mib < 37 * GIB


def test_devices_that_the_heads_cannot_be_split_over_are_not_taken_or_are_named():
    seven_b = {"source": "Qwen/Qwen2.5-7B-Instruct"}  # 28 heads
    eight = {"accelerator": "v5e", "topology": "2x4"}
    assert option(served(eight, **seven_b), "--tensor-parallel-size") == "4"
    assert "will use 4 of its 8 devices" in warned(eight, **seven_b)
    assert served({"gpusPerNode": 8}, **seven_b).pod.size.accelerators == 1


def test_a_download_must_fit_the_disk_and_the_advised_disk_does():
    pool, model = {"gpusPerNode": 8}, {"source": LLAMA_70B, "token": TOKEN}
    size = re.search(r"set pools.p.diskSizeGb to (\d+)", refusal(**keys(pool, **model)))[1]
    assert warned(pool | {"diskSizeGb": int(size)}, **model) == ""
    assert warned(pool, source=f"/data/{LLAMA_70B}") == ""
    assert "set ephemeralStorage to 26Gi" in refusal(**keys(ephemeralStorage="10Gi"))


def test_autopilot_is_asked_for_the_disk_of_a_large_download():
    model = {"source": QWEN_32B, "stack": AUTOPILOT}
    assert served(H100, **model).pod.size.main.storage_mib == 72 * GIB
    assert warned(H100, **model) == ""


def test_every_model_of_the_catalog_fits_the_largest_node():
    models = {f"m{n}": {"source": f"/data/{m}", "pool": "p"} for n, m in enumerate(open_models())}
    stack = keys(
        {"accelerator": "b200", "capacity": "spot", "maxNodes": 20, "zones": "us-central1-b"}
    )
    stack["teams"]["lab"]["models"] = models
    plan = planned(**stack)
    assert "models" not in warnings_of(plan)
    assert len([fit for fit in model_fits(plan) if fit["contextLength"] >= 32768]) == len(models)


def test_the_page_shows_what_check_prints():
    stack = keys(source=LLAMA, token=TOKEN, pool="l4")
    plan = planned(**stack | {"pools": {"l4": stack["pools"]["p"]}})
    print_model_fits(Console(file=(out := io.StringIO()), width=200), model_fits(plan))
    page = " ".join((CHECKOUT / "docs" / "serving.md").read_text().split())
    assert " ".join(out.getvalue().splitlines()[-1].split()[1:]) in page


def test_a_model_must_run_on_every_step_of_a_fallback():
    def pool(step, gpus=1):
        return {"accelerator": "a100", "gpusPerNode": gpus, "fallback": [step]}

    l4, model = {"accelerator": "l4"}, {"source": "Qwen/Qwen3-14B"}
    assert served({"accelerator": "a100", "gpusPerNode": 2}, **model).pod.size.accelerators == 1
    assert served(pool(l4, gpus=2), **model).pod.size.accelerators == 2
    assert "20.7Gi on 1 x l4 in the pool's fallback. Give the" in refusal(**keys(pool(l4), **model))
    assert "does not support v100" in refusal(**keys(pool({"accelerator": "v100"})))
