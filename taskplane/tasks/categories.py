"""The task categories, each with a model tier, a thinking budget and guidance for the worker."""

from dataclasses import dataclass
from typing import Literal

from taskplane.settings.models.agents import ModelTier

CategoryName = Literal[
    "visual-engineering", "ultrabrain", "artistry", "quick", "writing", "unspecified-low", "unspecified-high"
]
ThinkingEffort = Literal["low", "medium", "high", "max"]
THINKING_TOKENS: dict[ThinkingEffort, int] = {"low": 1000, "medium": 5000, "high": 10_000, "max": 32_000}


@dataclass(frozen=True)
class TaskCategory:
    name: CategoryName
    purpose: str
    tier: ModelTier
    thinking: ThinkingEffort
    temperature: float
    guidance: str
    keywords: str = ""  # Commas separate keywords, and slashes separate the forms of one keyword.


_ALL = (
    TaskCategory(
        "visual-engineering",
        "screens, layout and styling",
        tier="high",
        thinking="high",
        temperature=0.7,
        guidance="People will look at this. Reuse the project's components, spacing and colours before you "
        "add any. Cover the empty, loading and error states, a narrow screen and the keyboard. If you can "
        "render the result, look at it before you call it done.",
        keywords="ui/user interface, ux/user experience, frontend/front end, css/stylesheet/tailwind, "
        "styling, layout, responsive, dashboard, button, modal, sidebar, toolbar, navbar/navigation, "
        "animation, dark mode/dark theme/light theme, typography/font, color/colour, icon, "
        "accessibility/a11y, design system, beautiful, landing page, tooltip, component",
    ),
    TaskCategory(
        "ultrabrain",
        "hard reasoning: architecture, concurrency, bugs that resist",
        tier="high",
        thinking="max",
        temperature=0.3,
        guidance="The first idea is probably wrong here. Write down what must always hold, and how each "
        "explanation or design could be shown false; then try to. Reproduce a bug before you fix it, and "
        "leave a test that fails without your change.",
        keywords="debug/debugging, race condition/data race, deadlock/livelock, concurrency/concurrent, "
        "root cause, architecture/architectural, algorithm, distributed, memory leak, invariant, "
        "thread safety/thread safe, consensus, lock free, intermittent/heisenbug, corruption, "
        "cryptography/cryptographic, redesign, bottleneck",
    ),
    TaskCategory(
        "artistry",
        "open problems that want a new idea",
        tier="medium",
        thinking="medium",
        temperature=0.9,
        guidance="The usual answer is not what is wanted. Sketch three approaches that really differ, and "
        "build the one that serves the goal best. Say in your summary what you passed over, and why.",
        keywords="creative/creatively, brainstorm/brainstorming, novel, innovative, unconventional, "
        "imaginative, artistic, invent, reimagine, playful, ideate/idea, slogan/tagline",
    ),
    TaskCategory(
        "quick",
        "a look-up or a small, plain edit",
        tier="low",
        thinking="low",
        temperature=0.1,
        guidance="This should be small. Go straight to the place, change only what is asked, and check it. "
        "If it proves to be more than that, say so in your summary and take the care that it needs.",
        keywords="typo/misspelling/spelling, rename, bump, trivial, quick, simple, tiny, one line/one liner, "
        "look up/lookup, whitespace, minor",
    ),
    TaskCategory(
        "writing",
        "documentation and other prose",
        tier="medium",
        thinking="medium",
        temperature=0.5,
        guidance="Decide who reads this and what they came for, and put that first. Check each claim "
        "against the code, and run each command that you show. Keep to the terms and the tone of the pages "
        "around it.",
        keywords="documentation/doc/document/documenting, readme, tutorial, guide/how to guide, "
        "changelog/release note, docstring, prose, blog/article, faq, walkthrough, proofread, wording, "
        "cookbook, quickstart/getting started, glossary",
    ),
    TaskCategory(
        "unspecified-low",
        "other simple work",
        tier="low",
        thinking="low",
        temperature=0.3,
        guidance="This is routine. Find the nearest thing like it in the project, and follow that.",
    ),
    TaskCategory(
        "unspecified-high",
        "other demanding work",
        tier="high",
        thinking="high",
        temperature=0.5,
        guidance="This has several parts. Learn how they fit together before you edit, and check each "
        "before you build on it.",
    ),
)
CATEGORIES = {category.name: category for category in _ALL}
