"""LlamaIndex's SubQuestionQueryEngine and DSPy's ReAct. This file runs in `.venv-bench`.

    python frameworks.py llamaindex|dspy

Each line of standard input holds a question, and the shim's address for it. Each line of standard
output holds an outcome. Both frameworks search and generate through the shim, which also holds
their replies to the form that their parsers expect.
"""

import contextlib
import json
import os
import sys
import threading
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# DSPy would otherwise fetch a price list, and keep a cache in the user's home.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"
os.environ["DSPY_CACHEDIR"] = os.path.join(sys.prefix, "dspy-cache")  # noqa: PTH118
os.environ["no_proxy"] = "127.0.0.1"

MAX_TURNS = 6
_PASSAGES = 3
_PATIENCE_S = 1800
_SHORT = "Reply with the answer alone: a name, a date, a number, a few words, or yes or no."

Ask = Callable[[str, str], dict[str, Any]]


def search_at(url: str, query: str) -> list[str]:
    body = json.dumps({"query": query, "k": _PASSAGES}).encode()
    request = urllib.request.Request(f"{url}/search", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=_PATIENCE_S) as response:
        return list(json.load(response))


def llamaindex() -> Ask:
    from llama_index.core import PromptTemplate, Settings, get_response_synthesizer
    from llama_index.core.query_engine import RetrieverQueryEngine, SubQuestionQueryEngine
    from llama_index.core.question_gen import LLMQuestionGenerator
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode
    from llama_index.core.tools import QueryEngineTool
    from llama_index.llms.openai_like import OpenAILike

    Settings.tokenizer("Loads the tokenizer before anything is timed.")
    short_answer = PromptTemplate(
        f"{{context_str}}\n\n{_SHORT}\nQuestion: {{query_str}}\nShort answer:"
    )

    def ask(question: str, url: str) -> dict[str, Any]:
        class Documents(BaseRetriever):
            def _retrieve(self, bundle: Any) -> list[Any]:
                texts = search_at(url, bundle.query_str)
                return [NodeWithScore(node=TextNode(text=text)) for text in texts]

        def model(form: str, max_tokens: int) -> Any:
            return OpenAILike(
                model="generator",
                api_base=f"{url}/{form}",
                api_key="none",
                is_chat_model=True,
                context_window=8192,
                max_tokens=max_tokens,
                temperature=0,
                timeout=_PATIENCE_S,
                max_retries=0,
            )

        llm = model("line", 32)
        answering = get_response_synthesizer(llm=llm, text_qa_template=short_answer)
        tool = QueryEngineTool.from_defaults(
            RetrieverQueryEngine(Documents(), answering), "documents", "Answers one simple question"
        )
        planning = LLMQuestionGenerator.from_defaults(llm=model("sub_questions", 256))
        engine = SubQuestionQueryEngine(planning, answering, [tool], verbose=False, use_async=True)
        return {"answer": str(engine.query(question))}

    return ask


def dspy() -> Ask:
    import dspy

    signature = dspy.Signature(
        "question -> answer", f"Search the documents, one fact at a time, then answer. {_SHORT}"
    )

    def ask(question: str, url: str) -> dict[str, Any]:
        def search(query: str) -> str:
            """Find passages of the documents."""
            return "\n".join(search_at(url, query))

        lm = dspy.LM(
            "openai/generator",
            model_type="chat",
            api_base=f"{url}/tool_call",
            api_key="none",
            cache=False,
            temperature=0,
            max_tokens=256,
            num_retries=0,
            timeout=_PATIENCE_S,
        )
        # The shim holds replies to this adapter's form.
        with dspy.context(lm=lm, adapter=dspy.ChatAdapter(use_json_adapter_fallback=False)):
            result = dspy.ReAct(signature, [search], max_iters=MAX_TURNS)(question=question)
        if (answer := result.get("answer")) is None:
            raise ValueError(result.termination_reason)
        return {"answer": str(answer), "limit_hit": result.termination_reason != "submit"}

    return ask


def main() -> None:
    out, writing = sys.stdout, threading.Lock()

    def say(message: dict[str, Any]) -> None:
        with writing:
            print(json.dumps(message), file=out, flush=True)

    def attempt(question: str, url: str) -> None:
        try:
            say({"url": url, **ask(question, url)})
        except Exception as error:
            say({"url": url, "error": f"{type(error).__name__}: {str(error)[:200]}"})

    with contextlib.redirect_stdout(sys.stderr), ThreadPoolExecutor(64) as threads:
        ask = {"llamaindex": llamaindex, "dspy": dspy}[sys.argv[1]]()
        say({"ready": True})
        for line in sys.stdin:
            threads.submit(attempt, **json.loads(line))


if __name__ == "__main__":
    main()
