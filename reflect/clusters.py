"""What keeps coming back in a project: the same error, or much the same words from the user."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from debriefd.core.text import digest, epoch, one_line
from debriefd.processors.triggers.cues import own_words
from debriefd.reflect.digest import Message
from debriefd.reflect.errors import LOUDNESS, ErrorOccurrence, job_of, without_shell
from debriefd.reflect.history import Evidence
from debriefd.reflect.words import terms

SESSIONS = 3
"""Without a model to read it, a thing recurs once this many sessions have had it."""
LONGEST_LINE = 240
_WINDOW = 90 * 86400
"""Occurrences count for this long before the project's latest evidence."""
_PLAIN_WORD = re.compile(r"&&|[\w@:=+./~-]{1,60}")
_ONE_HABIT = re.compile(r"(?!git |gh |.*(?:test|build|compile|type-?check|tsc))\S+ (?!run$|exec$).+")
"""A program with a subcommand, unless its failures can have nothing in common but that."""
_ALIKE = 0.55
"""The least cosine between a message and the first of a group that it joins."""
_COMPARED = 30
"""A term leads to this many groups, those that took it last. It bounds the work for one message."""
_GO_AHEAD = re.compile(
    r"(?:(?:y|yes|yep|yeah|please|ok|okay|sure|go|ahead|on|continue|proceed|next|lgtm|approved|merged"
    r"|done|do it|yeap|perfect|great|good|nice|cool|all|let'?s"
    r"|looks good|sounds good|thanks|thank you|commit|and|push|[1-9a-d])\b[.,!]? ?){1,4}"
)
_NO_TASK = re.compile(
    r"(?i)\W*(?:(?:so|and|but|ok|okay)\W+)?(?:(?:reply|respond|answer|say) (?:with )?(?:exactly|only|just)\b"
    r"|(?:what|why|how|where|which|who|is|are|was|does|did|should|do (?:we|you|i))\b(?![^?]*[.!]\s))"
)
"""A bare question, or a test of whether the agent answers."""
_SHORT_SESSION = 3
"""With no more messages than this, nothing shows that a person was there."""


def sessions_in(evidence: Iterable[Evidence]) -> int:
    return len({each.occasion for each in evidence})


def teaches_nothing(evidence: Evidence) -> bool:
    """Whether it is only a word of assent, or the agent's word that it has found something."""
    if evidence.kind == "agent":
        return len(evidence.item.text) < 100
    message = evidence.message
    if not message or message.interrupted or evidence.entry:
        return False
    return bool(_GO_AHEAD.fullmatch(message.text.lower().strip()))


@dataclass(eq=False)
class ErrorCluster:
    key: str
    """The error's normalised line, or the commonest."""
    evidence: list[Evidence]
    """One a session, oldest first."""
    varied: Sequence[Evidence] = ()
    """All its occurrences, if they share only the command: what worked for one need not for another."""
    among: Sequence[Evidence] = ()
    """All the evidence that it was found in, which may show that what once worked no longer does."""

    @property
    def id(self) -> str:
        project = self.evidence[0].project
        return digest(f"{project.root or project.name}|{self.key}")

    @cached_property
    def errors(self) -> list[ErrorOccurrence]:
        return [each.error for each in self.evidence if each.error]

    @cached_property
    def line(self) -> str:
        """As far as most occurrences agree, which leaves out what is particular to one."""
        usual = [each for each in self.errors if self.key in each.keys]
        lines = [without_shell(each.lines[each.keys.index(self.key)]).split() for each in usual]
        return " ".join(_common(lines, re.compile(r"[^`]{1,80}")))

    @cached_property
    def job(self) -> str:
        """The command that fails, if it is mostly the same one."""
        job = _common([job_of(each.step) for each in self.errors])
        # The shell's own complaint can be about any step of a command, unless it names one.
        is_shells = any(each.text != without_shell(each.text) for each in self.errors)
        return " ".join(job) if job and (job[0] in self.line or not is_shells) else ""

    @cached_property
    def remedy(self) -> str:
        """What the commands that worked have in common, for the latest way that two sessions went."""
        ways: dict[tuple[str, ...], list[Evidence]] = defaultdict(list)
        for each in reversed(self.evidence):
            if each.error and each.error.worked:
                ways[each.error.change].append(each)
        # What works in one project need not in the next.
        if self.varied or (len(ways) > 1 and len({each.project for each in self.evidence}) > 1):
            return ""
        for change, same in ways.items():
            errors = [each.error for each in same if each.error]
            words = _common([each.remedy for each in errors])
            if len(same) > 1 and {*change} <= {*words} and not self._has_failed(words, same[0]):
                # Without an argument that the failed command lacked too, it would fail as that did.
                lacks = any(each.remedy[-1] not in (*words, *each.step, *LOUDNESS) for each in errors)
                return " ".join(words + ["…"] * lacks)
        return ""

    def _has_failed(self, words: Sequence[str], success: Evidence) -> bool:
        """Whether it failed in the last of the later sessions that are known to have tried it."""
        needed = {*words} - {"…", "&&", *LOUDNESS}
        for each in takewhile(lambda one: one.time > success.time, reversed(self.among)):
            if any(needed <= {*command.split()} for command in each.session.ran):
                return False
            if error := each.error:
                failed = [error.failed, *(command for command, ok in error.then if not ok)]
                if any(needed <= {*command.split()} for command in failed):
                    return True
        return False

    @property
    def title(self) -> str:
        line = self.line or self.errors[-1].text
        fails = "fails in several ways, such as" if self.varied else "fails"
        return one_line(f"`{self.job}` {fails}: {line}" if self.job else line, 120)

    @property
    def rule(self) -> str:
        """The line that would save the detour, if what works is known."""
        who = f"`{self.job}`" if self.job else "a command"
        rule = f"If {who} fails with “{one_line(self.line, 100)}”, what works is `{self.remedy}`."
        return rule if self.remedy and self.line and len(rule) <= LONGEST_LINE and "://" not in rule else ""

    @property
    def pattern(self) -> str:
        """For the error index."""
        works = f"; `{self.remedy}` works" if self.remedy else ""
        return f"In {self.evidence[-1].project.name}, {self.title}{works}"

    @cached_property
    def forms(self) -> "list[ErrorCluster]":
        """Each line that a command which fails in several ways has given: the commonest, then the latest."""
        by_key: dict[str, dict[str, Evidence]] = defaultdict(dict)
        for each in reversed(self.varied):
            for key in each.error.keys if each.error else ():
                by_key[key].setdefault(each.occasion, each)
        forms = (ErrorCluster(key, [*own.values()][::-1]) for key, own in by_key.items())
        return sorted(forms, key=lambda each: -len(each.evidence))

    @property
    def latest_line(self) -> str:
        return self.errors[-1].lines[self.errors[-1].keys.index(self.key)]


def _common(lists: Sequence[Sequence[str]], plain: re.Pattern[str] = _PLAIN_WORD) -> list[str]:
    """The words that most of `lists` have, in the order of one, with "…" for any between them."""
    counts = Counter(word for words in lists for word in set(words))
    common = {word for word, count in counts.items() if 2 * count > len(lists) and plain.fullmatch(word)}
    fullest = max(lists, key=lambda words: len(common & set(words)), default=())
    kept = [word if word in common else "…" for word in fullest]
    words = [word for at, word in enumerate(kept) if word != "…" or (at and kept[at - 1] != "…")]
    while words and words[-1] in ("…", "&&"):
        words.pop()
    return words


def error_clusters(evidence: Sequence[Evidence], least: int = SESSIONS) -> list[ErrorCluster]:
    """Of one project's evidence in order of time, commonest first. An error is in one cluster only."""
    oldest = (epoch(evidence[-1].time) if evidence else 0) - _WINDOW
    errors = [(each, each.error) for each in evidence if each.error and epoch(each.time) >= oldest]
    by_key: dict[str, list[Evidence]] = defaultdict(list)
    places: Counter[str] = Counter()
    for each, error in errors:
        for place, key in enumerate(error.keys):
            by_key[key].append(each)
            places[key] += place
    taken: set[Evidence] = set()
    clusters = []
    for key in sorted(by_key, key=lambda key: (-sessions_in(by_key[key]), places[key], key)):
        own = {each.occasion: each for each in by_key[key] if each not in taken}
        if len(own) >= least:
            taken.update(by_key[key])
            clusters.append(ErrorCluster(key, list(own.values()), among=evidence))
    by_job: dict[str, list[Evidence]] = defaultdict(list)
    held = {each: one for one in clusters for each in by_key[one.key]}
    for each, error in errors:
        job, one = " ".join(job_of(error.step)), held.get(each)
        if _ONE_HABIT.fullmatch(job) and (not one or (one.job == job and not one.rule)):
            by_job[job].append(each)
    for job, same in by_job.items():
        # A linter, say, fails with another line in each session, and one habit would prevent them all.
        largest = max((len(one.evidence) for one in clusters if one.job == job and not one.rule), default=0)
        if sessions_in(same) >= max(SESSIONS, 2 * largest):
            clusters = [*(one for one in clusters if one.job != job or one.rule), _of_several_forms(same)]
        elif sessions_in(rest := [each for each in same if each not in held]) >= SESSIONS:
            clusters.append(_of_several_forms(rest))
    return sorted(clusters, key=lambda cluster: -len(cluster.evidence))


def _of_several_forms(same: Sequence[Evidence]) -> ErrorCluster:
    keys = {each: each.error.keys[0] for each in same if each.error}
    [(usual, _)] = Counter(keys.values()).most_common(1)
    own = {each.occasion: each for each in sorted(same, key=lambda each: keys[each] == usual)}
    return ErrorCluster(usual, sorted(own.values(), key=lambda each: each.time), varied=same)


def alike(evidence: Sequence[Evidence], least: float = _ALIKE) -> list[list[Evidence]]:
    """Messages in groups that share their rarer words. Each is in exactly one."""
    about = [terms(own_words(each.item.text) or each.item.text) for each in evidence]
    counts = Counter(term for each in about for term in each)
    # Among few messages the words of one subject are the common ones, so rarity is judged against 200.
    weights = {term: math.log(1 + (len(about) + 200) / (count + 4)) ** 2 for term, count in counts.items()}
    groups: list[list[Evidence]] = []
    firsts: list[tuple[frozenset[str], float]] = []
    by_term: dict[str, list[int]] = defaultdict(list)
    for each, own in zip(evidence, about, strict=True):
        size, scores = math.fsum(weights[term] for term in own), {}
        for at in sorted({at for term in own for at in by_term[term][-_COMPARED:]}):
            if len(shared := own & firsts[at][0]) >= 2 or own == firsts[at][0]:
                scores[at] = math.fsum(weights[term] for term in shared) / math.sqrt(size * firsts[at][1])
        if scores and scores[best := max(scores, key=scores.__getitem__)] >= least:
            groups[best].append(each)
            continue
        for term in own:
            by_term[term].append(len(groups))
        groups.append([each])
        firsts.append((own, size))
    return groups


def request_clusters(
    evidence: Iterable[Evidence], least: int = SESSIONS, likeness: float = _ALIKE
) -> list[list[Evidence]]:
    """The requests that keep being typed in one project, commonest first."""
    requests, last_sent = [], dict[str, float]()
    for each in evidence:
        message = each.message
        if not message or each.entry or message.via in ("answer", "command") or teaches_nothing(each):
            continue
        # A long prompt that is sent again within hours is one task begun afresh.
        opening, time = message.text[:80], epoch(each.time)
        is_retry = len(message.text) > 80 and time - last_sent.get(opening, 0) < 6 * 3600
        last_sent[opening] = time
        if not is_retry and not message.quote and len(terms(own_words(message.text))) >= 2:
            requests.append(each)
    recurring = (same for same in alike(requests, likeness) if sessions_in(same) >= least)
    return sorted(recurring, key=sessions_in, reverse=True)


def routines(evidence: Iterable[Evidence]) -> Iterator[list[Evidence]]:
    """The requests that need no model to tell that a person keeps asking for something to be done."""
    for same in request_clusters(evidence):
        forms = {each: re.sub(r"\S*[\d_/-]\S*", "", each.item.text) for each in same}
        counts = Counter(forms.values())
        scripted = {
            each.session
            for each, form in forms.items()
            # Nobody types a long text twice alike, but for its names and numbers.
            if (len(form) > 80 and counts[form] > 1) or _opens_short_session(each)
        }
        typed = [each for each in same if each.session not in scripted and not _NO_TASK.match(each.item.text)]
        if sessions_in(typed) >= SESSIONS:
            yield typed


def _opens_short_session(evidence: Evidence) -> bool:
    messages = [each for each in evidence.session.items if isinstance(each, Message)]
    return len(messages) <= _SHORT_SESSION and messages[:1] == [evidence.item]
