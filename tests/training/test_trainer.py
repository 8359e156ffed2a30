"""The shared training loop, on a small regression problem."""

import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from pianoscript import InputError, ModelError
from pianoscript.training.config import TrainingConfig
from pianoscript.training.optimizer import create_optimizers
from pianoscript.training.trainer import EmaTrainer, load_initial_weights, run_training

PEAK_LEARNING_RATE = 0.01


def make_network():
    return nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 1))


class RegressionTrainer(EmaTrainer):
    warmup_steps = 4

    def __init__(self, config):
        torch.manual_seed(config.seed)
        network, self.inputs, self.learning_rates = make_network(), torch.randn(16, 4), []
        load_initial_weights(network, config)
        super().__init__(config, network, create_optimizers(network, PEAK_LEARNING_RATE, ("3",)))

    def train_step(self, step):
        (learning_rate,) = {group["lr"] for optimizer in self.optimizers for group in optimizer.param_groups}
        self.learning_rates.append(learning_rate)
        return self.minimize_loss((self.network(self.inputs) - 1).square().mean())

    def compute_validation_loss(self):
        return float((self.ema_model(self.inputs) - 1).square().mean())


def train(config):
    run_training(trainer := RegressionTrainer(config), lambda metrics: None)
    return trainer


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def config(tmp_path):
    for seed, name in enumerate(("first", "second")):
        torch.manual_seed(seed)
        save_file(make_network().state_dict(), tmp_path / f"{name}.safetensors")
        (tmp_path / name / "piano").mkdir(parents=True)
        (tmp_path / name / "piano" / "grand.ogg").write_text(name)
    return TrainingConfig(tmp_path / "run", 20, 2, 0, tmp_path / "first", tmp_path / "first.safetensors")


def test_the_learning_rate_warms_up_holds_and_decays_over_the_last_70_percent(config):
    expected_factors = [0.25, 0.5, 0.75, 1, 1, 1, *(remaining / 14 for remaining in range(14, 0, -1))]
    assert train(config).learning_rates == pytest.approx([PEAK_LEARNING_RATE * x for x in expected_factors])


@pytest.mark.parametrize(("step", "new_fraction"), [(0, 1), (9, 0.5), (9000, 1 / 300)])
def test_the_ema_horizon_grows_with_the_step_up_to_300_steps(config, step, new_fraction):
    trainer = RegressionTrainer(replace(config, step_count=10_000))
    trainer.load_state_dict(trainer.state_dict() | {"completed_steps": step})
    trainer.ema_model[0].weight.zero_()
    trainer.train_step(step)
    torch.testing.assert_close(trainer.ema_model[0].weight, new_fraction * trainer.network[0].weight)


def test_a_step_reads_no_value_back_from_the_device(config):
    trainer = RegressionTrainer(config)
    with torch.profiler.profile() as profile:
        trainer.train_step(0)
    # Fused AdamW reads its step counter in its CPU kernel only.
    reads = [event for event in profile.events() if event.name == "aten::item"]
    assert {event.cpu_parent and event.cpu_parent.name for event in reads} <= {
        "aten::_fused_adamw_",
        "aten::_foreach_add_",
    }


def test_a_run_resumes_exactly_after_its_inputs_are_moved(config, tmp_path):
    uninterrupted = train(replace(config, output_directory=tmp_path / "uninterrupted"))
    assert train(replace(config, time_limit_minutes=0)).completed_steps == 1
    assets = shutil.move(config.assets_directory, tmp_path / "moved")
    resumed = train(
        replace(config, assets_directory=assets, initial_weights=config.initial_weights.rename(tmp_path / "w"))
    )
    assert resumed.learning_rates == uninterrupted.learning_rates[1:]
    torch.testing.assert_close(load_file(resumed.save_weights()), uninterrupted.get_weights(), rtol=0, atol=0)


def test_a_finished_run_extended_with_more_steps_follows_the_longer_schedule(config, tmp_path):
    train(config)
    longer = replace(config, step_count=40)
    expected = train(replace(longer, output_directory=tmp_path / "longer")).learning_rates[20:]
    assert train(longer).learning_rates == expected


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("initial_weights", "second.safetensors", r"--from \(.*first.safetensors, not .*second.safetensors\)"),
        ("initial_weights", None, r"--from \(.*first.safetensors, not none\)"),
        ("assets_directory", "second", r"--material \(.*first, not .*second\)"),
        ("assets_directory", None, r"--material \(.*first, not none\)"),
        ("seed", 1, r"--seed \(0, not 1\)"),
        ("batch_size", 3, r"--batch \(2, not 3\)"),
    ],
)
def test_a_run_with_other_options_is_refused_and_left_intact(config, tmp_path, field, value, message):
    train(replace(config, time_limit_minutes=0))
    files = read_files(config.output_directory)
    with pytest.raises(InputError, match=message):
        train(replace(config, **{field: tmp_path / value if isinstance(value, str) else value}))
    assert read_files(config.output_directory) == files


def test_inputs_that_changed_at_the_same_path_are_refused(config, tmp_path):
    train(replace(config, time_limit_minutes=0))
    (config.assets_directory / "piano" / "upright.ogg").touch()
    with pytest.raises(InputError, match=r"--material \(.*first has changed\)"):
        train(config)
    (tmp_path / "second.safetensors").replace(config.initial_weights)
    with pytest.raises(InputError, match=r"--from \(.*first.safetensors has changed\)"):
        train(config)


def test_a_state_of_the_first_format_or_a_truncated_one_is_refused_and_left_intact(config):
    config.output_directory.mkdir()
    path = config.output_directory / "state.pt"
    torch.save({"identity": ["RegressionTrainer", 0, 2], "done": 1, "trainer": {"muon": []}}, path)
    for content, message in ((path.read_bytes(), "another version"), (path.read_bytes()[:200], "damaged")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            train(config)
        assert read_files(config.output_directory) == {"state.pt": content}


def test_a_diverged_run_keeps_its_last_good_state(config):
    train(replace(config, time_limit_minutes=0))
    files, trainer = read_files(config.output_directory), RegressionTrainer(config)
    trainer.inputs[0] = torch.nan
    with pytest.raises(ModelError, match="diverged by step 2"):
        run_training(trainer, lambda metrics: None)
    assert read_files(config.output_directory) == files


def test_initial_weights_of_another_network_are_refused(config):
    save_file(nn.Linear(2, 2).state_dict(), config.initial_weights)
    with pytest.raises(InputError, match=r"--from must be .*first.safetensors is not"):
        train(config)
