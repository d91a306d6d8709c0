"""The models in torch: run as they are on a GPU, and the source of conversion for a CPU."""

from pathlib import Path
from typing import Any

from manyhop.engine.models.files import Task
from manyhop.engine.models.libraries import hide_torchvision

hide_torchvision()

import torch  # noqa: E402
import transformers  # noqa: E402

_CLASSES: dict[Task, str] = {
    "mean": "AutoModel",
    "cls": "AutoModel",
    "classify": "AutoModelForSequenceClassification",
    "read": "AutoModelForQuestionAnswering",
    "generate": "AutoModelForCausalLM",
}


def load_model(folder: Path, adapter: Path | None, task: Task) -> Any:
    """The model in float32, with its adapter merged."""
    model = getattr(transformers, _CLASSES[task]).from_pretrained(folder, dtype=torch.float32)
    if adapter is not None:
        from peft import PeftModel

        model = PeftModel.from_pretrained(model, str(adapter.expanduser())).merge_and_unload()
    return model.eval()


def load_tokenizer(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder)


class EncoderNetwork(torch.nn.Module):  # type: ignore[misc]
    """Any encoder as one function: (token ids, mask, segment ids) to one tensor."""

    def __init__(self, folder: Path, adapter: Path | None, task: Task) -> None:
        super().__init__()
        self.model, self.task = load_model(folder, adapter, task), task
        kind = self.model.config.model_type
        if task in ("classify", "cls") and kind in ("bert", "roberta", "xlm-roberta", "deberta-v2"):
            # Only the first token is read, so the last layer need not finish the others.
            self.model.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(
                lambda _, inputs: tuple(states[:, :1] for states in inputs)
            )

    def forward(self, ids: Any, mask: Any, segments: Any) -> Any:
        inputs = {"input_ids": ids, "attention_mask": mask}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = segments
        output = self.model(**inputs)
        if self.task == "classify":
            return output.logits
        if self.task == "read":
            return torch.stack([output.start_logits, output.end_logits], dim=1)
        if self.task == "cls":
            return output.last_hidden_state[:, 0]
        # Vectors are scaled to unit length afterwards, so the sum serves as the mean.
        return (output.last_hidden_state * mask.unsqueeze(-1)).sum(dim=1)
