"""Prompts to a coding agent, written and labelled by a model: which of them are meant to last?"""

from memlode.features.capture.standing import is_standing

LASTING = """\
Always use pnpm, never npm
always run the tests before committing
Never push to main
never commit .env files
Never force-push
Always use `uv run` for python
Always answer in English
always ask before deleting files
Never add co-authored-by lines to commits
Always squash commits
Never log PII
Always pass --no-cache to docker build
Always embed the version in the binary
Always format with black
Don't ever touch the migrations folder
please always prefix branches with feat/
I prefer tabs
I prefer small PRs
I prefer pytest over unittest
I prefer that you explain before editing
We use pnpm
We use Postgres 16 in production
we don't use classes for React components
We decided to use Kafka for the event bus
We're going with SQLite for the cache
We agreed to keep the API in v1 until March
Remember that staging is on port 8443
remember that the staging db is read-only
Remember: deploys go through Argo
Remember I'm on Windows
remember my editor is neovim
Remember we deploy on Tuesdays
From now on, write commit messages in the imperative
Going forward, use conventional commits
My name is Ada
my favourite editor is Helix
I always use rebase instead of merge
We never deploy on Fridays
No, use ruff. From now on always lint with ruff
Keep in mind that we support Python 3.9
Decision: use UUIDv7 for ids
In future, ask before installing packages
You should always run mypy first
Always write tests first
never use any in TypeScript
always use type hints in this project
In this repo, always use spaces
I prefer concise answers
I prefer a flat folder structure
We use GitHub Actions for CI
We use Vitest, not Jest
we decided to use Postgres because of JSONB
We chose Redis over Memcached
Remember that the deploy key lives in 1Password
remember that tests fail if TZ is unset
Please remember that my name is Sam
Remember the staging URL is stg.example.com
from now on don't add comments
From now on reply in German
Never run migrations against prod
Always run your changes through the linter
Never edit generated files, change the schema instead
Our convention is snake_case for columns
For future reference, the VPN is needed for Grafana
I always want type hints
We decided to drop Python 3.8
We've agreed that releases go out on Mondays
Remember that logging in staging is off
Never merge failing builds
We decided to use the blue-green strategy for deploys
My timezone is Europe/Oslo
"""

PASSING = """\
never mind
Always fails on CI
always times out after 30s
Always fail on CI for some reason
never works on my machine
Never got the webhook
never ran that migration
Never saw that error before
never had this problem with node 18
Never thought about it that way
never knew that
Never said that
never gonna work
always null when the user logs out
Always 500 on the login page
always undefined in prod
always empty
Always a timeout with postgres
Always green locally but red on CI
Always same error
always get a 403 from the API
Always have to restart the server, fix it
Never heard back from the API
never mind, use the other one
nevermind
Always on the second run
Always when I click save it crashes
Never too late to refactor
Always good to check, go ahead
always true so the branch is dead
Never sure which config is loaded
Never again
never enough memory on the runner
We use redis here but it keeps timing out, fix it
we use lodash in utils.ts, replace it with native methods
We use React 17, upgrade it to 19
we don't use this function anywhere, delete it
We use it in two places
we use this in the checkout flow
We use the same helper in foo.py so reuse it
I prefer the blue one
I prefer your first version
I prefer it the way it was before
I prefer what you had earlier
I prefer B
I prefer the previous approach, revert
I only want the diff
I only want you to fix the typo
I only want to see the failing tests
I never want to see this error again
I always run into this error
I always run out of memory when building
I usually work around it by restarting
I always keep getting a segfault
I chose the wrong branch, undo that
I decided to revert it, go ahead
We agreed on this already
we decided against it
I've decided to go with your suggestion
We're going with plan B
we are going with that
Remember the bug we fixed yesterday
remember the function you wrote earlier, add a test for it
Remember that bug in the parser
remember that error we saw last week, it is back
Remember when we changed the schema
Remember, run the tests before you finish
Fix the login bug. Remember to update the changelog
Add a button. Don't forget the tests
don't forget the semicolon on line 12
Don't forget the import
Refactor auth.py. Keep in mind that the tests are slow
keep in mind the file is huge
remember my last question
Remember the context above
Going forward with the migration, run step 2
going forward and back in the browser loses the state
From now on the build fails with exit 137
rule: no-unused-vars is firing in app.ts
Rule: S101 Use of assert detected
Decision: pending
do we always use pnpm
Never use tabs, right
we use pnpm or npm here
I prefer tabs, what about you
we use jest don't we
always use strict mode is what the linter says
> Always use HTTPS
"Always use HTTPS"
Warning: always use a lock here
Always pull failed: image not found
Never type is not assignable to string
never is not assignable to type string
always() in the workflow doesn't fire
Always Allow button is broken
Remember me checkbox doesn't persist
Remember my password option is missing on the login page
We use too much memory in the worker
we use 4GB of RAM at startup, find out why
My name is not shown in the header
my timezone is wrong on the dashboard
Our policy is failing validation
In the future, we might add caching
Change the button text. Remember my choice should be the label
always getting ECONNRESET from the proxy
Never received the email
always red after the merge
we use webpack, how do I add an svg loader
We use Django. Write a view that lists orders
We use docker compose and the db container won't start
I prefer the first approach
i prefer this layout
I decided to delete the branch
I always forget the flag for that, show me
never mind the lint errors
Never figured out why it hangs
remember what I said about the cache
remember to close the file handle
Remember that time the deploy broke
don't forget to push when you're done
we decided to ship it
We agreed to meet at 3
my name is showing twice in the navbar
never end the loop, that's the bug
I usually run it with make but that hangs
We never call this method
we never close the connection in handler.py
I never use that flag
We don't use the old API anymore so drop the shim
Our convention is unclear, look at the other files
From now on it should be faster
Fix the flaky test. Keep in mind that it only happens on Linux
"""


def test_preferences_decisions_and_requests_to_remember_last():
    assert [text for text in LASTING.splitlines() if not is_standing(text)] == []


def test_questions_complaints_and_remarks_on_the_task_do_not():
    assert [text for text in PASSING.splitlines() if is_standing(text)] == []
