"""The usage reports that our libraries send by default."""

import os
import sys

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


def turn_off() -> None:
    """Unless the user has set the switch. Each library reads its own once, when it loads."""
    unset = SWITCHES.keys() - os.environ.keys()
    os.environ.update({name: SWITCHES[name] for name in unset})
    # A program may have imported these before us.
    if "HF_HUB_DISABLE_TELEMETRY" in unset and (
        hub := sys.modules.get("huggingface_hub.constants")
    ):
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
    if "ORT_DISABLE_TELEMETRY" in unset and (runtime := sys.modules.get("onnxruntime")):
        runtime.disable_telemetry_events()
