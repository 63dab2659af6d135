"""Print the ACP registry's entry for a release: agent.json, completed from the built archives.

The addresses exist only once a release does, so none is kept in the repository.
"""

import argparse
import hashlib
import json
from pathlib import Path


def download(release: str, archive: Path) -> dict[str, object]:
    return {
        "archive": f"{release}/{archive.name}",
        "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
        "cmd": "./chatcli",
        "args": ["acp"],
    }


def platform(archive: Path) -> str:
    return archive.name.removeprefix("chatcli-").removesuffix(".tar.gz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="the repository's address on GitHub")
    parser.add_argument("tag", help="vX.Y.Z")
    parser.add_argument("archives", nargs="+", type=Path, help="chatcli-PLATFORM.tar.gz")
    args = parser.parse_args()

    release = f"{args.repository}/releases/download/{args.tag}"
    entry = json.loads(Path(__file__).with_name("agent.json").read_text()) | {
        "version": args.tag.removeprefix("v"),
        "repository": args.repository,
        "license_url": f"{args.repository}/blob/{args.tag}/LICENSE",
        "distribution": {"binary": {platform(a): download(release, a) for a in args.archives}},
    }
    print(json.dumps(entry, indent=2))


if __name__ == "__main__":
    main()
