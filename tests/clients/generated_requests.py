"""Schemathesis hooks: the server under test is never given a generated URL to call."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and isinstance(case.body.get("webhook_url"), str):
        case.body["webhook_url"] = case.body["webhook_url"].replace(":", "")
