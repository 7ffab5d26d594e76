"""The pieces that occlusion can take out of a prompt set."""

from dataclasses import dataclass, replace

from ipo_tui.prompts.sets import CLASS, PromptSet


@dataclass(frozen=True)
class Cut:
    part: int  # indexes `PromptSet.parts`
    words: tuple[int, int] | None = None  # a half-open range of a template's words; None is the whole part

    def removed(self, prompt_set: PromptSet) -> str:
        if self.words:
            return " ".join(prompt_set.templates[self.part].split()[slice(*self.words)])
        if self.part < len(prompt_set.templates):
            return prompt_set.templates[self.part]
        sentence = prompt_set.sentences[self.part - len(prompt_set.templates)]
        return f"{sentence.label}: {sentence}"

    def apply(self, prompt_set: PromptSet) -> PromptSet:
        templates, sentences = list(prompt_set.templates), list(prompt_set.sentences)
        if self.words:
            words = templates[self.part].split()
            del words[slice(*self.words)]
            templates[self.part] = " ".join(words)
        elif self.part < len(templates):
            del templates[self.part]
        else:
            del sentences[self.part - len(templates)]
        return replace(prompt_set, templates=tuple(templates), sentences=tuple(sentences))


def word_cuts(prompt_set: PromptSet, span: int = 1) -> list[Cut]:
    """Every run of up to `span` template words that leaves <CLASS> in place, shortest first."""
    return [
        Cut(part, (start, start + length))
        for length in range(1, span + 1)
        for part, words in enumerate(template.split() for template in prompt_set.templates)
        for start in range(len(words) - length + 1)
        if not any(CLASS in word for word in words[start : start + length])
    ]


def part_cuts(prompt_set: PromptSet) -> list[Cut]:
    """Each class sentence, and each template but an only one."""
    return [Cut(part) for part in range(len(prompt_set.templates) == 1, len(prompt_set.parts))]
