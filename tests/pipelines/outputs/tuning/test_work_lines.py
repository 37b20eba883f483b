"""The lines written for TunableOp and hipblaslt-bench, from the ops of a trace."""

import re

import pytest
from kernellake.pipelines.demo.sources import tenstorrent
from support import LakeUnderTest
from traces import BF16, FP16, FP32
from tuning_files import product, trace_on, validators, write_lines

E4M3, E5M2 = "c10::Float8_e4m3fnuz", "c10::Float8_e5m2fnuz"
TF32_KERNEL = "sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32"


def scaled_mm(trace, m, n, k, scales, bias=None, out="15"):
    operands = [([m, k], E4M3), ([k, n], E5M2), *((dims, FP32) for dims in scales)]
    with trace.op("aten::_scaled_mm", [*operands, bias, None, out, "False"], BF16, {1: [1, k]}):
        trace.kernel("gemm_kernel", 100)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    trace = trace_on()
    product(trace, 816, 16384, 2048, us=900)
    for layout in ("NN", "NT", "TN", "TT"):
        product(trace, 10, 20, 30, layout, dtype=FP16)
    product(trace, 11, 20, 30, bias=[20])
    product(trace, 12, 20, 30, bias=[12, 20])
    product(trace, 13, 20, 30, "NN", bias=[20])
    product(trace, 14, 20, 30, "NT", batch=5)
    product(trace, 15, 20, 30, batch=1)
    product(trace, 16, 20, 30)
    product(trace, 16, 20, 30, a_stride=90)
    product(trace, 17, 20, 30, dtype=FP32, kernel=TF32_KERNEL)
    product(trace, 18, 20, 30, dtype=FP32)
    product(trace, 19, 20, 30, dtype="signed char")
    product(trace, 1, 20, 30)
    product(trace, 99, 20, 30, a_stride=90)
    product(trace, 21, 1, 30, bias=[1])
    scaled_mm(trace, 32, 64, 128, [[], []])
    scaled_mm(trace, 33, 64, 128, [[33, 1], [1, 64]], bias=[64], out="5")
    scaled_mm(trace, 34, 64, 256, [[34, 2], [2, 1]])
    with trace.op("aten::mm", [[22, 30], [30, 20]]) as event:
        del event["args"]["Input Strides"]
        trace.kernel("gemm; touch $(pwned)\nrm x", 100)
    folder = tmp_path_factory.mktemp("lines")
    lake = LakeUnderTest(folder / "lake")
    lake.ingest(
        trace.write(folder / "t.json"), "--device", "gpu`id`\nreboot", "--label", "job=$(x)"
    )
    return lake


@pytest.fixture(scope="module")
def tunableop(fleet):
    return fleet.run("tune", "--format", "tunableop", "--share", 100)


@pytest.fixture(scope="module")
def hipblaslt(fleet):
    return fleet.run("tune", "--format", "hipblaslt", "--share", 100)


@pytest.fixture(scope="module")
def quantised(tmp_path_factory):
    trace = trace_on()
    with trace.op("_Linear", [[2048, 1024], [512, 1024]]):
        trace.kernel("sm90_xmma_gemm_e4m3bf16_e4m3f32_f32_tn_n_tilesize128x128x128", 100)
    packed = [[64, 1024], ([32, 4096], "int"), ([32, 4096], "short int"), [1, 2048]]
    with trace.op("_C::gptq_marlin_24_gemm", packed):
        trace.kernel("marlin_24_kernel", 100)
    folder = tmp_path_factory.mktemp("quantised")
    lake = LakeUnderTest(folder / "lake")
    lake.ingest(trace.write(folder / "t.json"))
    return lake


def noted(result, heading):
    return dict(re.findall(rf"^{heading}: (\S+) .*reboot: (.*)$", result.err, re.MULTILINE))


def test_tunableop_lines_are_column_major(tunableop):
    scaled = "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz"
    assert sorted(tunableop.out.splitlines()) == sorted(
        [
            "GemmTunableOp_BFloat16_TN,tn_16384_816_2048_ld_2048_2048_16384",
            "GemmTunableOp_Half_NN,nn_20_10_30_ld_20_30_20",
            "GemmTunableOp_Half_TN,tn_20_10_30_ld_30_30_20",
            "GemmTunableOp_Half_NT,nt_20_10_30_ld_20_10_20",
            "GemmTunableOp_Half_TT,tt_20_10_30_ld_30_10_20",
            "GemmAndBiasTunableOp_BFloat16_TN,tn_20_11_30_ld_30_30_20",
            "GemmTunableOp_BFloat16_TN,tn_20_12_30_ld_30_30_20",
            "GemmStridedBatchedTunableOp_BFloat16_NT,nt_20_14_30_B_5_ld_20_14_20",
            "GemmTunableOp_BFloat16_TN,tn_20_15_30_ld_30_30_20",
            "GemmTunableOp_BFloat16_TN,tn_20_16_30_ld_30_30_20",
            "GemmTunableOp_BFloat16_TN,tn_20_16_30_ld_30_90_20",
            "GemmTunableOp_tf32_TN,tn_20_17_30_ld_30_30_20",
            "GemmTunableOp_float_TN,tn_20_18_30_ld_30_30_20",
            "GemmTunableOp_BFloat16_TN,tn_20_1_30_ld_30_30_20",
            "GemmTunableOp_BFloat16_TN,tn_20_99_30_ld_30_90_20",
            "GemmTunableOp_BFloat16_TN,tn_1_21_30_ld_30_30_1",
            f"{scaled}_BFloat16_TN,tn_64_32_128_ld_128_128_64_rw_0_bias_None",
            f"{scaled}_Half_TN,tn_64_33_128_ld_128_128_64_rw_1_bias_BFloat16",
        ]
    )


def test_what_tunableop_cannot_take_is_reported(tunableop):
    left_out = noted(tunableop, "Not written")
    causes = {
        "13x20x30": "offline",
        "19x20x30": "int8",
        "22x20x30": "layout",
        "34x64x256": "scales",
    }
    assert left_out.keys() == causes.keys()
    assert all(causes[shape] in reason for shape, reason in left_out.items())
    assert noted(tunableop, "Written, but").keys() == {"1x20x30", "21x1x30", "99x20x30"}


def test_hipblaslt_commands(hipblaslt):
    def command(sizes):
        (line,) = [line for line in hipblaslt.out.splitlines() if f" {sizes} " in line]
        return line

    assert command("-n 816") == (
        "hipblaslt-bench -m 16384 -n 816 -k 2048 --transA T --transB N --lda 2048 --ldb 2048 "
        "--ldc 16384 --ldd 16384 --batch_count 1 --alpha 1 --beta 0 --a_type bf16_r "
        "--b_type bf16_r --c_type bf16_r --d_type bf16_r --compute_type f32_r --algo_method all"
    )
    assert re.search("--beta 0 .* --bias_vector --bias_type bf16_r", command("-n 11"))
    assert "--beta 1" in command("-n 12") and "bias" not in command("-n 12")
    assert "--transA N --transB N" in command("-n 13")
    strides = "--batch_count 5 --stride_a 600 --stride_b 420 --stride_c 280 --stride_d 280"
    assert strides in command("-n 14")
    assert "--compute_type xf32_r" in command("-n 17")
    assert "--b_type i8_r --c_type i32_r --d_type i32_r --compute_type i32_r" in command("-n 19")
    assert "--a_type bf8_fnuz_r --b_type f8_fnuz_r --c_type f16_r" in command("-n 33")
    assert "--scaleA 2 --scaleB 2 --bias_vector --bias_type bf16_r" in command("-n 33")
    assert noted(hipblaslt, "Not written").keys() == {"22x20x30", "34x64x256"}


def test_no_text_of_a_profile_reaches_a_command_line(hipblaslt):
    assert re.fullmatch(r"(hipblaslt-bench( [\w-]+)+\n)+", hipblaslt.out)
    assert "reboot" not in hipblaslt.out
    assert "gpu`id`\\nreboot" in hipblaslt.err


def test_each_line_comes_back_as_the_result_for_its_call(fleet, tunableop, hipblaslt, tmp_path):
    """The writer's rules are in Python and the matcher's in SQL. This runs after both writers."""
    lines = tunableop.out.splitlines()
    results = [f"{line},Gemm_Hipblaslt_{i},10" for i, line in enumerate(lines)]
    path = write_lines(tmp_path / "results.csv", validators(arch=None) + results)
    fleet.ingest(path, "--device", "gpu`id`\nreboot")
    used = fleet.column("SELECT algorithm FROM tuning_payoff WHERE picked_up")
    assert sorted(used) == sorted(f"Gemm_Hipblaslt_{i}" for i in range(len(lines)))
    assert fleet.column("SELECT m FROM tune_next ORDER BY m") == [13, 19, 22, 34]


@pytest.mark.parametrize("form", ["tunableop", "hipblaslt"])
def test_a_tenstorrent_shape_gets_no_line_for_a_gpu_tuner(lake, tmp_path, form):
    (tmp_path / "drop").mkdir()
    tenstorrent.write(tmp_path / "drop", 0)
    lake.ingest(tmp_path / "drop")
    result = lake.run("tune", "--format", form)
    assert (result.out, "does not run on Tenstorrent" in result.err) == ("", True)


@pytest.mark.parametrize("form", ["tunableop", "hipblaslt", "aiter"])
def test_a_quantised_gemm_is_never_written_as_one_of_its_wide_type(quantised, form):
    result = quantised.run("tune", "--format", form, "--share", 100)
    assert [line for line in result.out.splitlines() if not line.startswith("M,N,K")] == []
    assert "its kernel reads fp8 copies of the operands" in result.err
    assert "its weights are packed" in result.err
