"""Orders in the user's own words, and the lines of the instructions that they repeat.

Each pattern here lists what is plainly safe to take. Words in any other form give nothing.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from debriefd.reflect.markdown import Passage
from debriefd.reflect.words import LONGEST, sentences, stem, terms

FOREVER = r"from now on|going forward|in (?:the )?future|next time|as a rule"
_FILLER = (
    r"no+(?=[,.!:]|$| (?:no|don'?t|do not|never|always|you|i|we|that|use)\b)|nope|ok|okay|please|pls|and|also"
    r"|wait|hey|again|ugh|argh|hmm+|yes|seriously|just|remember|thanks|stop(?=[,.!:]|$)|for the \w+ time"
    r"|(?:that's |that is )?(?:wrong|not what i (?:wanted|asked for))|don'?t do that"
    r"|(?:like |as )?i(?:'ve| have)? (?:already |just )?"
    r"(?:said|told you|asked you)(?: that| before| already| twice)*(?: to)?"
    r"|how many times (?:do i have to|must i) (?:tell you|say (?:it|this))(?: to)?"
)
# "In the future" is as often about plans for the product.
_LASTS = re.compile(r"(?i)from now on|going forward|next time|as a rule|in this (?:repo|project)")
_LASTS_AT_END = re.compile(r"(?i)(?:from now on|going forward|in this (?:repo|project))\W*$")
_PADDING = re.compile(rf"(?i)(?:(?:{FOREVER}|in this (?:repo|project)|{_FILLER})\b[\s,.!?:]*)*")
_MUST = r"(?:you|we) (?:should|must|need to|have to) "
# How an order opens, how its rule opens, and whether it forbids. A complaint has no rule.
_OPENINGS = [
    (re.compile(rf"(?i)(?:{opening})\b\s*"), start, forbids)
    for opening, start, forbids in (
        (rf"(?:{_MUST})?never(?: ever)?(?: to)?|(?:don'?t|do not) ever", "Never ", True),
        (rf"(?:{_MUST})?always|make sure (?:to|you) always", "Always ", False),
        (r"(?:don'?t|do not) forget to|make sure (?:to|you)|we(?= use )", "", False),
        (r"(?:we (?=don'?t use ))?don'?t|do not|not to|you (?:should|must)(?:n'?t| not)", "Do not ", True),
        (r"(?:stop|quit|avoid)(?= \w+ing\b)", "Avoid ", True),
        (r"you (?:should|must|need to|have to)", "", False),
        (r"you (?:(?:forgot|keep forgetting)(?: to)?|didn'?t|did not)|why didn'?t you", None, False),
        (r"(?:why do )?you keep|why (?:did|are) you|you(?= \w+ed | ran | wrote )", None, True),
    )
]
IMPERATIVE = re.compile(
    r"(use|run|put|keep|write|add|update|include|name|ask|check|follow|prefix|sort|group|link|bump|reply"
    r"|answer|respond|wrap|call|only (?:use|run|commit|add|change|edit|touch))\s",
    re.I,
)
# "Always show the total" is a wish about the product. An order is about the work by its verb, or its object.
_WORK_VERBS = """use run ask commit push force force-push merge rebase squash amend stash tag bump deploy
    install lint test mock hardcode touch edit modify rename refactor reformat say guess pipe swallow
    revert""".split()
_OTHER_VERBS = """add put keep write update include name check follow prefix sort group link wrap call create
    make remove delete change leave skip read sign format log build publish pin import explain start restart
    kill overwrite upgrade""".split()
_WORK = terms(
    "test commit branch pr prs changelog readme doc docstring comment code file folder function variable type"
    " import dependency lockfile migration schema lint build script git ci fixture secret emoji helper"
    " review api server exception package config database worktree"
)
_TAIL = re.compile(
    r"(?i),\s+(?=(?:i|you|we|it|that|they|how many)\b)|,?\s+(?=because\b)"
    r"|,?\s+(?=(?:(?:again|please|any ?more|ever|ok|thanks|from now on|going forward)\W*){1,3}$)"
)
_END = re.compile(r"(?<![\s.!?;,])[\s.!?;,\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]+$")
# It speaks of this task, the product's users or a fault ("always merge conflicts"), or runs on to more.
_UNFIT = re.compile(
    r"(?i)\b(now|yet|today|tonight|tomorrow|here|there|this(?! (repo|project|codebase))|these|those|maybe"
    r"|probably|then|why|but|is what|(like|do|did) that|users?|customers?|session)\b|\b(that|it)$"
    r"|…|\{REDACTED\}|^(\S+ ){1,2}(it|that|them)\b|^\S+ (error|conflict|failure|issue|problem|warning)s\b"
    r"|:(\s|$)|,\s(?!(not|never|always|use|unless|except|even)\b|\S+(,| and | or ))"
)
# Beside an order may stand what the agent did, and after it a reason.
_OCCASION = re.compile(r"(?i)(why (did|do|are)(n'?t)? you|you (\w+ed|keep|did|didn'?t|forgot|broke|ran))\b")
_REASON = re.compile(
    r"(?i)because|we use|(it|that|they)\b(?!('s| is| was) (the|an?|what|from|just)\b|.*( in | for | on |\?))"
)
_FRAMES = re.compile(
    r"(?i)\b(except\w*|unless|but|only|if|when|until|while|though|however|otherwise|apart|fine|allowed|can|may"
    r"|for now|today|this|okay|kidding|joking|mean[st]?|actually|used to|old|rule|advice"
    r"|sa(ys?|id)|told|wrote|reads?|suggest\w*|quot\w+|following|(we|you)('re| are) (on|in))\b|:(\s|$)|…"
)
"""In another sentence, it may limit an order, take it back or make it someone else's."""


class Clause(NamedTuple):
    forbids: bool
    phrases: frozenset[str]
    """In stems, each from a word such as "in" or "before" to the next."""

    def covers(self, other: "Clause") -> bool:
        """Whether it is a ban on all that `other` names, as "never push" is on "push to main"."""
        more = other.phrases - self.phrases
        return self.forbids and self.phrases <= other.phrases and not any(map(_LIMIT.match, more))


class Order(NamedTuple):
    rule: str
    """Empty for a complaint, and for words that may not be meant for other tasks."""
    terms: frozenset[str]
    clauses: frozenset[Clause]
    forbids: bool
    standing: bool
    """Whether the user said that it holds beyond this task."""


def order_in(quote: str) -> Order | None:
    """The order in `quote` that would make the best rule, unless the rest of `quote` may change its sense."""
    lines = quote.replace("’", "'").splitlines() if len(quote) <= LONGEST else []
    parts = [_read(each) for line in lines for each in sentences(line)]
    found = [(bool(each.rule), each.standing, -at, each) for at, (each, _, _) in enumerate(parts) if each]
    if not found:
        return None
    *_, place, order = max(found)
    # "From now on" lifts an order out of what was reported before it. On a line of its own it may be pasted.
    is_lifted = len(lines) == 1 and _LASTS.search(quote) and order.terms & _WORK
    for at, (other, words, tail) in enumerate(parts):
        is_after = at >= -place
        rest = tail if other and (other.rule or other is order) else words
        is_aside = _REASON.match(rest) if is_after else is_lifted and not rest.endswith("?")
        if rest and (_FRAMES.search(rest) or not (is_aside or _OCCASION.match(rest))):
            return None
        if other and other.rule and opposes(other.clauses, order.clauses):
            return None
    return order


def _read(sentence: str) -> tuple[Order | None, str, str]:
    """The order that `sentence` opens with, all its words but the padding, and those after the order."""
    words = _PADDING.sub("", sentence, count=1)
    opened = ((found.end(), rule, ban) for pattern, rule, ban in _OPENINGS if (found := pattern.match(words)))
    start, opening, forbids = next(opened, (0, "", False))
    body, *tail = _TAIL.split(words[start:], maxsplit=1)
    body = _END.sub("", body)
    lasts = bool(_LASTS.search(sentence.removesuffix(words)) or _LASTS_AT_END.search(words))
    clauses, is_work = _clauses(f"never {body}" if forbids else body), _is_about_work(body, opening)
    # A bare "run the tests" only says what to do next.
    is_order = start or (lasts and is_work) or (IMPERATIVE.match(body) and len(clauses) > 1)
    is_asked = words.endswith("?") and opening is not None and "how many" not in sentence.lower()
    if is_asked or not (is_order and clauses and terms(body)):
        return None, words, ""
    fit = opening is not None and is_work and 2 <= len(body.split()) <= 22 and not _UNFIT.search(body)
    rule = f"{opening}{body.lower() if body.isupper() else body}." if fit else ""
    standing = fit and (lasts or opening in ("Never ", "Always "))
    has_ban = any(each.forbids for each in clauses)
    order = Order(rule[:1].upper() + rule[1:], terms(body), clauses, has_ban, standing)
    return order, words, _PADDING.sub("", "".join(tail), count=1)


def _is_about_work(body: str, opening: str | None) -> bool:
    verb, _, rest = body.lower().removeprefix("only ").partition(" ")
    forms = {verb[:-3], f"{verb[:-3]}e", verb[:-4]} if opening == "Avoid " else {verb}
    if terms(rest) & _WORK or "`" in rest:
        return not forms.isdisjoint(_WORK_VERBS + _OTHER_VERBS)
    # "Use pip" names a tool, but "use the billing address" could name anything.
    is_vague = forms & {"use", "run"} and rest.startswith(("the ", "a ", "an ", "your "))
    return not (is_vague or forms.isdisjoint(_WORK_VERBS))


# Whether two wordings are provably one order, or provably opposite.

_LIMIT = re.compile(r"(?:unless|except|without|until|only)\b")
_JOINT = re.compile(rf",|\b(?={_LIMIT.pattern}|(?:before|after|if|when|while|into|from|to|in|on|for|with)\b)")
_CONTRAST = re.compile(
    r"(?:,| and| but) (?=(?:not|never|dont|do not|always|use) )"
    r"|(?<!\bdo)(?<!\bis)(?<!must)(?<!should) (?=not )"
)
_BAN = re.compile(r"\b(?:never|dont|not|avoid|(?:must|should)nt)\b|^no\b")
_GLUE = terms("file folder entry add include prefer") | {
    stem(word)
    for word in """a an the any all every each your our my i me you we always ever must should do please again
    use using used put under of instead directly here""".split()
}
_PAIRS = "single double, tabs spaces, named default, absolute relative, snake camel, merge rebase"
_ALTERNATIVES = [terms(pair) for pair in f"{_PAIRS}, british american, uppercase lowercase".split(",")]


@lru_cache(maxsize=8192)
def _clauses(sentence: str) -> frozenset[Clause]:
    """There are none if one has two negations, whose sense is not plain."""
    text = re.sub(r"['’`*]| because .*| \((?:it|they|see) .*", "", sentence.lower())
    text = re.sub(r"asking( me)? first", "asking", text).replace(" ran ", " run ")
    text = re.sub(r" (?:instead of|rather than) " + "| over " * ("prefer" in text), ", not ", text)
    text = re.sub(r"^(.+) (?:must|should) be (\w+ed)\b", r"\2 \1", text)
    found = set()
    for part in _CONTRAST.split(text):
        part, bans = _BAN.subn("", part)
        if bans > 1:
            return frozenset()
        if phrases := frozenset(map(_phrase, _JOINT.split(part))) - {""}:
            found.add(Clause(bool(bans), phrases))
    return frozenset(found)


def _phrase(text: str) -> str:
    stems = (word if _JOINT.match(word) else stem(word) for word in re.findall(r"[^\W_]+\+*", text))
    return " ".join(each for each in stems if each not in _GLUE)


def repeats(said: frozenset[Clause], rule: frozenset[Clause]) -> bool:
    """Whether they share a clause, and only one of them says more, which is no condition."""
    # Beside the same ban, "use uv" and "use uv for packages" are one.
    is_same_ban = any(each.forbids for each in said & rule)

    def is_same(ours: Clause, theirs: Clause) -> bool:
        is_within = is_same_ban and (ours.phrases < theirs.phrases or theirs.phrases < ours.phrases)
        return ours == theirs or (theirs.covers(ours) if ours.forbids else is_within and not theirs.forbids)

    shared = [(ours, theirs) for ours in said for theirs in rule if is_same(ours, theirs)]
    left = said - {ours for ours, _ in shared}, rule - {theirs for _, theirs in shared}
    is_limited = any(all(map(_JOINT.match, each.phrases)) for each in left[0] | left[1] if not each.forbids)
    return bool(shared) and not all(left) and not is_limited and not opposes(said, rule)


def opposes(one: frozenset[Clause], other: frozenset[Clause]) -> bool:
    pairs = ((ours, theirs) for ours in one for theirs in other if ours.forbids != theirs.forbids)
    return any(ours.covers(theirs) or theirs.covers(ours) for ours, theirs in pairs)


def bearing(order: Order, passage: Passage) -> Literal["repeats", "overturns", "unclear", ""]:
    """What an order does to a line. `unclear` is for much the same words, which may say either."""
    if order.terms.isdisjoint(passage.terms) or not passage.speaks:
        return ""
    parts = sentences(passage.statement)
    # What follows a sentence may be an exception to it.
    last = max((at for at, each in enumerate(parts) if _LIMIT.search(each.lower())), default=0)
    if any(repeats(order.clauses, _clauses(each)) for each in parts[last:]):
        return "repeats"
    stated = [clause for each in parts for clause in _clauses(each)]
    opposed = [opposes(order.clauses, frozenset([each])) for each in stated]
    # To ask for one case of what a line bans is only an exception to it.
    is_whole = order.forbids or order.terms <= passage.terms
    if passage.orders and is_whole and any(opposed) and all(opposed):
        return "overturns"
    subjects = (passage.terms, *passage.orders)
    is_alike = any(2 * len(order.terms & each) >= len(order.terms | each) for each in subjects)
    return "unclear" if is_alike or any(opposed) or order.clauses & {*stated} else ""


def agrees(one: str, other: str) -> bool:
    """Whether two wordings of one rule, in any form, are for and against the same things."""
    (wanted, banned), (their_wanted, their_banned) = _sides(one), _sides(other)
    ours, theirs = wanted - their_wanted, their_wanted - wanted
    is_swapped = any(pair & ours and pair & theirs for pair in _ALTERNATIVES)
    is_crossed = ours & (their_banned - banned) or theirs & (banned - their_banned)
    return bool(banned) == bool(their_banned) and not (is_swapped or is_crossed)


def _sides(text: str) -> list[set[str]]:
    """The words of the clauses that ask for something, and of those that forbid."""
    sides: list[set[str]] = [set(), set()]
    for clause in (clause for each in sentences(text) for clause in _clauses(each)):
        sides[clause.forbids].update(" ".join(clause.phrases).split())
    return sides
