// A text to read aloud, for an enrolment or an unattended check.

export const PARAGRAPHS = [
  "Most mornings begin in much the same way. I open a window, put some water on to boil, and " +
    "think about what the day might bring. If the weather is fine, I walk the long way round, " +
    "past the bakery and over the old stone bridge.",
  "The market is busy by half past eight. There are boxes of plums and peaches, fresh fish on " +
    "ice, and five or six kinds of cheese. Would you choose the usual thing, or try something " +
    "new? I enjoy asking questions, and people are mostly happy to answer.",
  "Later, when the shops have shut, the square grows quiet. A few children chase a yellow " +
    "ball, and someone waters the flowers above the library door. On the way home I count the " +
    "boats on the river: three, seven, twelve, perhaps twenty. Then I make supper, and leave " +
    "the rest for tomorrow.",
];
