"""`python -m memcli.deerflow`: exit 0 only if this deer-flow, as configured, keeps the promises."""

import logging
import sys
import tempfile
import warnings

from memcli.deerflow._promises import PROMISES, NotTried
from memcli.deerflow._trial import Broken, Trial


def _cause(error: BaseException) -> str:
    return str(error) if isinstance(error, Broken) else f"{type(error).__name__}: {error}"


def main() -> int:
    """Print a line for each promise, and return the exit code."""
    logging.disable(logging.WARNING)  # the trials make memcli overrule the model, and say so
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory(prefix="memcli-check-", ignore_cleanup_errors=True) as folder:
        try:
            trial = Trial(folder)
        except Exception as error:
            print(_cause(error), file=sys.stderr)
            return 1
        print(f"deer-flow uses {trial.adapter}")
        failures = 0
        for number, (promise, attempt) in enumerate(PROMISES.items()):
            try:
                attempt(trial.as_user(f"check-{number}"))
                print(f"ok      {promise}")
            except NotTried as reason:
                print(f"off     {promise}: {reason}")
            except Exception as error:
                print(f"FAILED  {promise}: {_cause(error)}")
                failures += 1
    if failures:
        print("memcli cannot keep its promises on this deer-flow. Upgrade memcli.", file=sys.stderr)
    return 1 if failures else 0


sys.exit(main())
