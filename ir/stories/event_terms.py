"""Extracts event terms: changes of state, such as an arrest or a resignation, that one headline word reports."""

import re

# Each event term's synonyms in English, German, French, Spanish, Portuguese and Italian.
_EVENT_TERMS = {
    "withdrawn": r"""withdr[ae]w[sn]? | abandon(s|ed|ne|a)? | (drops|dropped|scraps|scrapped|cancels|cancell?ed)
        | (pulls|pulled|backs|backed)\ out | (calls|called)\ off | walks\ away
        | zieht\ .*zurück | abgesagt | renonce | retire | annul[eé]e? | retira | cancela(d[oa])? | ritira
        | annulla(t[oa])?""",
    "refused": r"""rejects? | rejected | rebuffs | veto(es|ed) | blocks | blocked | (turns|turned|strikes|struck)\ down
        | lehnt\ .*ab | abgelehnt | rejette | rejeté | rechaza | rejeita | respinge | boccia""",
    "approved": r"""approves | approved | passes | passed | ratifies | accepts | agrees | signs(?!\ of) | signed
        | reach(es)?\ .*deal
        | beschließt | genehmigt | billigt | approuve | adopte | adopté | aprueba | aprova | approva""",
    "arrested": r"""arrest(s|ed)? | detained | captured | in\ custody
        | festgenommen | verhaftet | arrêtée?s? | interpellée?s? | detenid[oa]s? | detid[oa]s? | arrestat[oaie]""",
    "charged": r"""charged | charges | indict(s|ed) | sues | sued
        | angeklagt | anklage | inculpée?s? | mise?\ en\ examen | imputad[oa]s? | indiciad[oa]s? | incriminat[oaie]""",
    "convicted": r"""convict(s|ed) | guilty | sentenced | jailed | fined | fines
        | verurteilt | condamnée?s? | condenad[oa]s? | condannat[oaie]""",
    "cleared": r"""acquit(s|ted) | cleared\ of | freed | pardon(s|ed)
        | freigesprochen | freigelassen | acquittée?s? | relaxée?s? | absuelt[oa]s? | absolvid[oa]s? | assolt[oaie]""",
    "dead": r"""dies | die\ (in|after|as|of|at) | died | dead(ly)? | deaths? | kill(s|ed|ing)? | fatal(ly)?
        | stirbt | gestorben | tote?r? | getötet | meurt | morte?s? | tuée?s? | muere | muert[oa]s? | morre
        | mort[oai]s? | muore""",
    "left": r"""resign(s|ed|ation) | quits | (steps|stepped)\ down | (?<!shots\ )fire[ds] | sack(s|ed) | oust(s|ed)
        | tritt\ .*zurück | rücktritt | démissionne | démission | dimite | renuncia | demite | dimette | dimissioni""",
    "found": r"""rescued | found\ (alive|safe) | gerettet | retrouvée?s? | rescatad[oa]s? | resgatad[oa]s?
        | ritrovat[oaie]""",
    "ended": r"""ends | ended | reopens | resumes | lifts | lifted | settles
        | beendet | prend\ fin | rouvre | reabre | termina | riapre""",
}
_EVENT_TERM_PATTERNS = {
    event_term: re.compile(rf"\b(?:{words})\b", re.IGNORECASE | re.VERBOSE)
    for event_term, words in _EVENT_TERMS.items()
}
# An event that is hypothetical or negated does not count.
_HEDGE_PATTERN = re.compile(
    r"""\b(?: could | may | might | would | should | will | if | whether | no | not | faces? | threatens?
        | considers? | weighs
        | almost | nearly | risks
        | könnte | droht | kein\w* | nicht | pourrait | pas | podría | poderá | pode | não | potrebbe | non )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_HEDGE_WINDOW_LENGTH = 25  # characters before the event term


def extract_event_terms(headline: str) -> set[str]:
    """Returns the event terms that `headline` reports without a preceding hedge or negation."""
    matches = ((event_term, pattern.search(headline)) for event_term, pattern in _EVENT_TERM_PATTERNS.items())
    return {
        event_term
        for event_term, match in matches
        if match and not _HEDGE_PATTERN.search(headline[: match.start()][-_HEDGE_WINDOW_LENGTH:])
    }
