"""Our libraries send usage reports by default, which we turn off."""

import os
import sys

SWITCHES = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


def turn_off() -> None:
    """Set each switch that the user has not set. A library reads its own once, when it loads."""
    unset = SWITCHES.keys() - os.environ.keys()
    os.environ.update({name: SWITCHES[name] for name in unset})
    # A program may have imported these before us.
    hub, runtime = sys.modules.get("huggingface_hub.constants"), sys.modules.get("onnxruntime")
    if hub and "HF_HUB_DISABLE_TELEMETRY" in unset:
        vars(hub)["HF_HUB_DISABLE_TELEMETRY"] = True
    if runtime and "ORT_DISABLE_TELEMETRY" in unset:
        runtime.disable_telemetry_events()
