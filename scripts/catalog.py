"""Writes src/llm/catalog.tsv from LiteLLM's table of models and catalog-overrides.toml.

pip download --no-deps litellm
python3 scripts/catalog.py litellm-*.whl > src/llm/catalog.tsv
"""

import json
import re
import sys
import tomllib
import zipfile
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

TABLE = "litellm/model_prices_and_context_window_backup.json"
OVERRIDES = Path(__file__).with_name("catalog-overrides.toml")
# The providers that make their own models, by LiteLLM's names for them.
MAKERS = {
    "openai": "OPENAI",
    "anthropic": "CLAUDEAI",
    "gemini": "GOOGLEAI",
    "xai": "XAI",
    "zai": "ZAI",
    "minimax": "MINIMAX",
    "moonshot": "MOONSHOT",
    "deepseek": "DEEPSEEK",
    "mistral": "MISTRAL",
}
PROVIDERS = MAKERS | {
    "github_copilot": "COPILOT",
    "bedrock_converse": "BEDROCK",
    "groq": "GROQ",
}
# The letters are those of `Trait::letter` in src/llm/catalog.rs.
TRAITS = {
    "v": ["supports_vision"],
    "r": ["supports_reasoning"],
    "a": ["supports_adaptive_thinking"],
    "d": ["thinking_on_by_default", "thinking_always_on"],
    "o": ["thinking_always_on"],
    "c": ["supports_prompt_caching"],
}
LEVELS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
# These families take low, medium and high unless the table says otherwise.
TAKES_LEVELS = re.compile(r"(^|openai\.)(gpt-|o\d|daybreak)|^gemini-|^mai-")
RATES = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
]


@dataclass
class Row:
    window: int
    output: int
    traits: str
    levels: list[str]
    prices: list[str]

    def fields(self) -> str:
        levels = ",".join(self.levels) or "-"
        prices = " ".join(self.prices) or "-"
        return f"{self.window}\t{self.output}\t{self.traits}\t{levels}\t{prices}"


def rates(entry: Entry, suffix: str = "") -> str:
    """US dollars for a million tokens of each kind; empty where none is listed."""
    listed = (entry.get(rate + suffix) for rate in RATES)
    return ",".join("" if rate is None else f"{rate * 1e6:.6g}" for rate in listed)


def prices(entry: Entry) -> list[str]:
    """Pairs of a prompt size and the rates for prompts above it."""
    is_subscription = entry["litellm_provider"] == "github_copilot"
    if is_subscription or "tiered_pricing" in entry or RATES[0] not in entry:
        return []
    matches = (re.fullmatch(RATES[0] + r"_above_(\d+)k_tokens", key) for key in entry)
    tiers = sorted(int(match[1]) for match in matches if match)
    return [f"0:{rates(entry)}"] + [
        f"{size}000:{rates(entry, f'_above_{size}k_tokens')}" for size in tiers
    ]


def traits(entry: Entry) -> str:
    letters = "".join(k for k, fields in TRAITS.items() if any(map(entry.get, fields)))
    if entry["mode"] == "responses":
        letters += "e"
    today = datetime.now(UTC).date().isoformat()
    if entry.get("deprecation_date", today) < today:
        letters += "x"
    if entry["litellm_provider"] in MAKERS:
        letters += "m"
    return letters


def levels(name: str, entry: Entry) -> list[str]:
    """The levels of effort that the model takes."""
    if "reasoning_effort_levels" in entry:
        return list(entry["reasoning_effort_levels"])
    takes_levels = entry.get("supports_adaptive_thinking") or TAKES_LEVELS.search(name)
    if not (entry.get("supports_reasoning") and takes_levels):
        return []
    usual = ("low", "medium", "high")
    return [
        level
        for level in LEVELS
        if entry.get(f"supports_{level}_reasoning_effort", level in usual)
    ]


def read_rows(table: dict[str, Entry]) -> dict[str, Row]:
    rows = {}
    for key, entry in table.items():
        source = entry.get("litellm_provider", "")
        name = key.removeprefix(f"{source}/")
        if (
            source not in PROVIDERS
            or entry.get("mode") not in ("chat", "responses")
            or not entry.get("supports_function_calling")
            or not entry.get("max_input_tokens")
            or re.search(r"^ft:|audio|realtime|search|robotics", name)
            or ("/" in name and source != "groq")
        ):
            continue
        # The table has a model's levels only in its maker's entry, not in Copilot's.
        of_maker = table.get(name, {}) if source == "github_copilot" else {}
        rows[f"{PROVIDERS[source]}:{name}"] = Row(
            window=int(entry["max_input_tokens"]),
            output=int(entry.get("max_output_tokens", 0)),
            traits=traits(entry),
            levels=levels(name, of_maker | entry),
            prices=prices(entry),
        )
    return rows


def apply_rule(rule: Entry, rows: dict[str, Row]) -> None:
    matched = [row for model, row in rows.items() if re.search(rule["pattern"], model)]
    if not matched:
        sys.exit(f"No model matches the override {rule['pattern']}; remove it.")
    for row in matched:
        row.window = rule.get("window", row.window)
        row.levels = rule.get("levels", row.levels)
        row.traits += "".join(t for t in rule.get("traits", "") if t not in row.traits)


def main(wheel: Path) -> None:
    overrides = tomllib.loads(OVERRIDES.read_text())
    with zipfile.ZipFile(wheel) as archive:
        table: dict[str, Entry] = json.loads(archive.read(TABLE))
    rows = read_rows(overrides["models"] | table)
    for rule in overrides["rules"]:
        apply_rule(rule, rows)
    version = wheel.name.split("-")[1]
    print(f"# Made by scripts/catalog.py from LiteLLM {version}; see catalog.LICENSE.")
    print("# model, window, output limit, traits, levels, prices (above:in,out,read,write)")
    for model, row in sorted(rows.items()):
        print(f"{model}\t{row.fields()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
