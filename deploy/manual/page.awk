# Turns --help into roff. write-page gives the input and the variables.

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    return "\\&" text
}

function trim(text) {
    sub(/^ +/, "", text)
    return text
}

# Text is laid out by man, except where the help has lined it up.
function verbatim(wanted) {
    if (wanted != in_verbatim)
        print wanted ? ".RS 2\n.nf" : ".fi\n.RE"
    in_verbatim = wanted
}

BEGIN {
    split(title, words, " ")
    name = words[1]
    purpose["millrace"] = "produce, consume and manage topics"
    purpose["millrace-broker"] = "store partitions and serve clients"
    purpose["millrace-controller"] = "place partitions and choose their leaders"
    printf ".TH %s %s \"\" \"%s\" Millrace\n.ad l\n.nh\n", toupper(name), section, title
    printf ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", name, purpose[name]
    in_usage = 1
    in_verbatim = 0
}

/^@/ {
    verbatim(0)
    command = substr($0, 2)
    print ".SH \"" toupper(name " " command) "\""
    in_usage = 1
    next
}

/^$/ {
    verbatim(0)
    in_usage = in_table = 0
    blank = 1
    next
}

in_usage {
    sub(/^Usage: /, "")
    print ".B " escape(trim($0)) "\n.br"
    next
}

blank && /^[A-Z][A-Za-z ]*:$/ {
    blank = 0
    in_table = $0 !~ /^Example/
    sub(/:$/, "")
    print command ? ".SS " $0 : ".SH " toupper($0)
    next
}

blank {
    blank = 0
    print ".PP"
}

in_table && /^(  [^ ]|      --)/ {
    row = trim($0)
    # The options that every command takes are listed once.
    skipping = command && (row in listed)
    if (!command)
        listed[row]
    if (skipping)
        next
    gap = match(row, /  +/)
    print ".TP\n.B " escape(gap ? substr(row, 1, gap - 1) : row)
    if (gap)
        print escape(substr(row, gap + RLENGTH))
    next
}

in_table {
    if (!skipping)
        print escape(trim($0))
    next
}

{
    verbatim(/^  / ? 1 : 0)
    print escape(in_verbatim ? substr($0, 3) : $0)
}

END {
    verbatim(0)
    print ".SH SEE ALSO\n.BR millrace (1),\n.BR millrace\\-broker (8),\n.BR millrace\\-controller (8)"
    print ".PP\nThe full manual is in " escape(docdir) "."
}
