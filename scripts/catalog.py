"""Writes src/llm/catalog.tsv from LiteLLM's table of models and prices.

pip download --no-deps litellm
python3 scripts/catalog.py litellm-*.whl > src/llm/catalog.tsv
"""

import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

TABLE = "litellm/model_prices_and_context_window_backup.json"
PROVIDERS = {
    "openai": "OPENAI",
    "anthropic": "CLAUDEAI",
    "gemini": "GOOGLEAI",
    "xai": "XAI",
    "zai": "ZAI",
    "minimax": "MINIMAX",
    "moonshot": "MOONSHOT",
    "github_copilot": "COPILOT",
    "bedrock_converse": "BEDROCK",
}
# The letters of `Facts::has` in src/llm/catalog.rs.
TRAITS = {
    "v": ["supports_vision"],
    "r": ["supports_reasoning"],
    "a": ["supports_adaptive_thinking"],
    "d": ["thinking_on_by_default", "thinking_always_on"],
    "o": ["thinking_always_on"],
    "n": ["supports_none_reasoning_effort"],
    "c": ["supports_prompt_caching"],
}
RATES = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
]


def rates(entry: Entry, suffix: str = "") -> str:
    """US dollars for a million tokens of each kind; empty where none is listed."""
    listed = (entry.get(rate + suffix) for rate in RATES)
    return ",".join("" if rate is None else f"{rate * 1e6:.6g}" for rate in listed)


def prices(entry: Entry) -> list[str]:
    """Pairs of a prompt size and the rates for prompts above it."""
    if "tiered_pricing" in entry or RATES[0] not in entry:
        return []
    matches = (re.fullmatch(RATES[0] + r"_above_(\d+)k_tokens", key) for key in entry)
    tiers = sorted(int(match[1]) for match in matches if match)
    return [f"0:{rates(entry)}"] + [
        f"{size}000:{rates(entry, f'_above_{size}k_tokens')}" for size in tiers
    ]


def row(key: str, entry: Entry) -> tuple[str, str] | None:
    source = entry.get("litellm_provider", "")
    name = key.removeprefix(f"{source}/")
    if (
        source not in PROVIDERS
        or entry.get("mode") not in ("chat", "responses")
        or not entry.get("supports_function_calling")
        or not entry.get("max_input_tokens")
        or re.search(r"/|^ft:|audio|realtime|search|robotics", name)
    ):
        return None
    traits = "".join(k for k, fields in TRAITS.items() if any(map(entry.get, fields)))
    # Copilot is paid for by subscription.
    price = "" if source == "github_copilot" else " ".join(prices(entry))
    limits = f"{entry['max_input_tokens']:.0f}\t{entry.get('max_output_tokens', 0):.0f}"
    return f"{PROVIDERS[source]}:{name}", f"{limits}\t{traits}\t{price or '-'}"


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        table: dict[str, Entry] = json.loads(archive.read(TABLE))
    rows = dict(filter(None, (row(key, entry) for key, entry in table.items())))
    version = wheel.name.split("-")[1]
    print(f"# Made by scripts/catalog.py from LiteLLM {version}; see catalog.LICENSE.")
    print("# model, window, output limit, traits, prices (above:in,out,read,write)")
    for model, facts in sorted(rows.items()):
        print(f"{model}\t{facts}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
