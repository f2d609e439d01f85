"""Word lists. Adding to `WORDING` lets a word through to other runs; adding to `NAMES` stops it."""

# What software says, in base forms: words common to the messages and comments of many Python
# packages, and the everyday terms of shells, databases, shops and offices.
WORDING = """
abandon abc ability able abort about above absence absent absolute abstract abstraction accept
acceptable access accessible accessor accidental accidentally according account accumulate accurate
achieve acknowledge acquire across act action activated active actual adapted add addition
additional address adjacent adjust adjustment admin administrator advance advantage affect after
afterwards again against age agent aggregate aggregated agree ahead alert algorithm alias align
alignment alive all allocate allocation allow allowance almost alone along alongside alpha
alphabetical already also alter alternate alternative although always am ambiguity ambiguous among
amount an analyse analysis analyze ancestor anchor and annotated annotation anonymous another answer
any anymore anyone anything anyway anywhere apart api app apparently appear append applicable
application apply appointment approach appropriate approval approve approximate approximation apt
arbitrarily arbitrary architecture archive are area aren arg argument arithmetic arity around array
arrive arrow article as ascending ascii ask assert assertion asset assign assignment assistant
associated assume assumption ast async asynchronous asyncio at atomic attach attachment attacks
attempt attendee attr attribute audience audio audit auth authenticate authentication author
authorise authorization authorize auto automatic automatically auxiliary availability available
average avoid await aware away awk back backend backfill background backslash backup backward bad
baggage bail balance bandwidth bank bar bare base bash basic basically basis batch be became because
become been before began begin beginning behave behavior behaviour behind being believe belong below
benefit best better between beyond big bigger bill billing bin binary bind birth bit bitmap blank
blob block board body bogus book bookkeeping bool boolean boot bootstrap both bother bottom bought
bound boundary box brace braces bracket branch break broadcast broke broken broker brought browser
bucket budget buffer bug buggy build built builtin bump bunch bundled bus business busy but button
buy by bypass byte bytearray bytecode cabin cache calculate calculation calendar call callable
callback caller came can cancel cancellation cancelled candidate cannot canonical capability
capacity capture car card care careful cargo carry cart case cast catalog catch category caught
cause cd cell central certain certificate cfg chain chance change channel char character charge
charset chat cheap cheaper check checker checkout checkpoint checksum child children chmod choice
choose chose chosen chown chunk circuit circular circumstances city claim class classmethod clause
clean cleanup clear clever cli click client clobber clock clone close closer closest closure cloud
cls cluster cmake cmd code codec coerce coercion collapse collect collection collector collisions
colon color column combination combine come comma command comment commit common communication
compact company comparable compare comparison compat compatibility compatible compilation compile
compiler complain complete completion complex complexity compliance compliant complicated component
compose composite compound comprehension compressed compression computation compute concatenate
concatenation concrete concurrent conda condition conditional conf config configuration configure
confirm confirmation conflict conform confused confusing confusion conjunction connect connection
consecutive consent conservative consider consistency consistent consisting consists console const
constant constrained constraint construct construction constructor consult consume consumers
consumption contact contain container content context contiguous continuation continue contract
contributors control controlled controlling convenience convenient convention conversation
conversion convert cookie coordinates copy copyright core corner coroutine correct correctness
correspond corrupt cost could couldn count counter counterpart country couple coupon course
covariant cover coverage cp cpp cpu cpython crash create creation credential credit critical cross
css csv ctypes cuda cumulative curl currency current cursor custom customer customize cut cwd cycle
cyclic daemon daily dangerous dangling dash dashboard data database dataclass dataset datatype date
datetime day db dead deadline deadlock deal debit debug debugger debugging decide decimal decision
declaration declare decline decode decoder decorated decorator decrease decrement decrypt dedicated
deep deeper def default defer deferred define definitely definition del delay delegate delete
deletion deliberately delimiter deliver delivery delta demand demo denied deny depart department
departure depend dependency dependent deploy deployment deposit deprecated deprecation depth derive
descendant descending describe description descriptive descriptor design desirable desired despite
dest destination destroy destroyed detach detached detail detect detection determine deterministic
dev developer development device diagnostic dict dictionary did didn diff differ difference
different difficult digest digit dimension dir direct direction directive directory dirty disable
disallow discard disconnected discount discouraged discover discovery discussion disk dispatch
display dist distance distinct distinction distinguish distribute distribution distro distutils
diverge divide divisible division django dns do doc docker docstring document documentation does
doesn doing domain don done dot dotted double down download downstream dpkg draft drain drive driver
drop dropped dropping dtype dual due dummy dump duplicate duplication duration during dynamic
dynamically each eager earlier early easier easily easy edge edit effect effective efficiency
efficient effort eg egg either elapsed element eligible eliminate ellipsis else elsewhere email
embed embedded emit emitted emitting employee empty emulate enable enclosed encode encoder encounter
encrypt end endpoint enforce engine enhanced enough enroll ensure enter entire entity entry enum env
environment eof epoch equal equality equals equivalent erase err errno erroneously error errored
escape especially essential establish estimate etc eval evaluate evaluation even event eventually
ever every everything everywhere exact example exceed except exception exchange exclude exclusion
exclusive exec executable execute execution exhausted exist existence exit expand expansion expect
expensive experimental expiration expire expired expiry explained explanation explicit exponent
export expose express expression ext extend extension external extra extract extraction extremely
face fact factor factory fail failure fairly fake fall fallback false family far fare fast faster
fatal fault favor fd feature fee feed feedback fetch few fewer field figure file filename filepath
filesystem fill filter final finalize finalizer find finder fine finish finite firewall first fit
fix fixed fixture flag flaky flask flat flatten flight float floor flow flush fn fold folder follow
for forbid forbidden force foreign forever forget fork form format formatted formatter formatting
former formula forward found fraction fractional fragment frame framework fraud free freeze
frequency frequently fresh from front frozen frozenset ftp full fully func function functional
functionality functionally functools fund further future gain gap garbage gateway gather gave gc gcc
gender general generate generation generator generic get getattr getting gid gift git give given
glibc glob global go goal goes going gone good got gpu gracefully grammar granted graph great
greater grep group grow grpc guarantee guard guess guest guide gz gzip hack had hadn half hand
handle handler handoff handshake handy hang happen hard hardcode harder harmless has hasattr hash
hashable hasn have haven he head header health healthy heavily height held helm help helper helpful
hence her here hereby heuristic hex hexadecimal hidden hide hierarchy high higher highest highlight
him hint his historical history hit hitting hold holder home hook horizontal host hostname hotel
hour hours how however html http https huge human hunk hyphen iban id idea ideal idempotency
identical identifier identify identity idle ids if iff ignore illegal image imap immediate immutable
impl implement implementation implicit implied implies import importable important importlib
impossible improper improve improvement in inactive inappropriate inbox include inclusive incoming
incompatible incomplete inconsistent incorrect increase increment indent indentation independent
index indicate indicator indices indirectly individual ineligible inf infer inference inferred
infinite infinity info information informative ingress inherit inheritance ini init initial
initialised initialization initialize initializer inject inline inner inplace input insecure
insensitive insert insertion inside insist inspect inspection install installation instance
instantiate instantiation instead instruction insufficient insurance int intact integer integration
intended intentionally interacting interaction interactive interested interesting interface
interfere intermediate internal interpolation interpret interpreter interrupt intersection interval
into introduce introspection invalid invalidate invalidation invariant inventory inverse invert
invite invocation invoice invoke involve io ioctl ip irreversible is isinstance isn isolation issue
it item iterable iterate iteration iterator its itself jar java javascript job join jpg js json
jsonl jump just jwt keep kept kernel key keyring keyword kill kind knew know known kubectl
kubernetes kwarg label lack lambda language large larger largest last late latency later latest
latter layer layout lazily lazy lead leaf leak learn least leave ledger left leftover legacy legal
legitimate len length less let letter letting level lib libc library license life like likelihood
limit limitation line linear lineno link linker lint linux list listening literal little live ll
load loader local locale localhost locate location lock log logged logger logging logic logical
login long longer longest look lookup loop lose loss lost lot low lower lowercase lowest ls lstat
machine machinery made magic mail mailbox main maintain maintenance major make malformed manage
management manager mandatory manifest manipulate manipulation manner manual many map mapped mapping
mark marked marker marshal mask master match math matplotlib matrix matter max maximum may maybe md
me mean meaningful meant measure mechanism meet meeting member membership memo memory memoryview
mentioned merchant merely merge mess message messy met meta metaclass metadata method metric
microseconds middle might migrate migration milliseconds mimic min mind minimal minimize minimum
minor minus minute minutes mirror misconfigured mismatch mismatched miss mistake misuse mix mixin
mkdir mock mod mode model modern modification modifier modify module modulo moment monkeypatch month
more most mount move ms msg mtime much multi multiline multiple multiplication multiply
multiprocessing must mustn mutable mutate mutually mv my mypy mysql naive name namedtuple namespace
nan narrow native natural nature navigate navigation near nearest necessarily necessary need negated
negative negotiate neither nest network never new newer newline next nginx nice no nobody nocover
node nodejs non nonaggregated none nonexistent nonfree nonzero noqa nor normal normalization
normalize not notation note nothing notice notification notify notion now npm null num number
numeric numerical numpy oauth obj object observed obsolete obtain obvious occur occurred occurrence
octets odd of off official offline offset often ok okay old older oldest omit omitted on once one
online only onto oom op opcode open operand operate operation operational operator opposed opposite
ops opt optimal optimization optimize option optional or order ordinary org organization origin
original orphan os other otherwise our ourselves out outage outcome outdated outer outermost output
outside outstanding over overall overdraft overdue overflow overhead overlap overlapping overload
overridden override overwrite overwritten own owner ownership pack package pad padding page paid
pair pandas panic paper paragraph parallel param parameter parens parent parentheses parenthesis
parse parser part partial participant particular partition party pass passenger password past patch
path pathlib pathname patient pattern pay payee payload payment payroll pdb pdf peer pem pending
people per percent percentage perf perfectly perform performance perhaps period perl permission
permit permitted persistent person phase phone photo physical pick pickle pickleable picture pid
piece ping pip pipe pipeline place placeholder plain plan platform play please plot plugin plus png
pnpm pod point pointer pointless policy pool pop popped popular populate port portable portfolio
portion pos position positional positive posix possibility possible possibly post postal postcode
postgres postgresql potential power practice pragma pre preceded precedence precedes preceding
precise precision predicate predict predictable prediction prefer preference preferred prefix
premature prepare prepend preprocess preprocessor presence present preserve pretend pretrained
pretty prevent previous price primarily primary primitive print prior priority private privilege
probability probably probe problem problematic proc proceed process processor prod produce product
production profile program progress prohibit project prompt propagate propagation proper property
protect protocol provide provider provision proxy prune public publickey publish pull purchase pure
purge purpose push put putting py pydantic pyproject pytest python quadratic qualified qualifier
quantity query question queue quick quite quota quotation quote race raise ran random range rare
rate rather ratio raw rb re reach reachable read readable reader readline readonly ready real reason
reasonable rebase reboot rebuild receipt receive recent recipient recognise recognize recommended
reconnect reconstruct record recover recreate recurse recursion recursive redacted redefine redirect
redirection redis reduce reduction redundant ref refactor refer reference referring reflect refresh
refund refuse refused refuses regarding regardless regex regexp region register registration
registry regression regular reindex reinstall reject related relation relationship relative release
relevant reliable reliably reload rely remain remainder remember reminder remote removal remove
rename render renew rental repeat replace replacement replica replication reply repo report
repository repr represent representation reproduce reproduction request requests require requirement
reraise rerun res reschedule reservation reserve reserved reset resolution resolve resolver resource
respect respective response responsible rest restart restaurant restore restrict restriction result
resume retain retrieval retrieve retry return reusable reuse reverse revert review revision revoke
rewrite rewritten rid right risk rm rmdir robust role roll rollback room root rotate roughly round
route routine routing row rpc rs rsa rsync ruby rule run runner running runtime rust safe safety
said sake salary sale same sample sandbox sane sanity satisfy save saw say scalar scale scan scanned
scanning scenario schedule schema scheme scipy scope score scp screen screenshot script scroll
search seat sec second secret section secure security sed see seed seek seem seen segment
segmentation select selection selector self sell semantic send sender sense sensible sensitive sent
sentinel separate separator sequence sequential serialization serialize series serve server service
session set setter setting setup setuptools several sh shadowed shall shallow shape shard share she
shell shift shim ship shipment short shortcut shorter shortest should shouldn show shown shut
shutdown shutil shutting side sign signal signature significant signify silence silent similar
simple simpler simplicity simplify simply simultaneously since single singleton singular site
situation size skip skipped skipping sklearn sku slack slash slated slice slightly slot slow slower
small smaller smallest smtp snapshot so socket soft software sold solely solution solve some somehow
someone something sometimes somewhat somewhere soon sorry sort sound source space span spawn spec
special specific specifically specification specifier specify speed speedup spell spend spent split
splitting spurious sql sqlalchemy sqlite square src ssh ssl stability stable stack stage staging
stale standalone standard star start startup stash stat state statement static statically statistics
status stay std stderr stdin stdio stdlib stdout step stick still stmt stock stop stopped stopping
storage store str straight strange strategy stream street strict strip stripped stripping strong
struct structural structure stub stuck stuff style sub subclass subcommand subdirectory subject
submit submodule subnet subprocess subquery subscribe subscript subscription subsequent subset
substantial substitute substitution subtle subtotal subtract subtype succeed success successful such
sudo sufficient suffix suggest suggestion suitable suite sum summarize summary super superclass
superuser supply support supposed suppress sure surprising surrogate surrounding suspend swap switch
symbol symbolic symlink symmetric sync synchronization syntax sys sysconfig system systemctl systemd
tab table tag tail take taken tar target task tax tcp team teardown technically tell temp template
temporarily temporary tenant tensor tensorflow term terminal terminate terminator terraform test
text than that the their them themselves then theory there therefore these they think third this
those though thought thread three threshold threw throttle through throughout throw thrown thus
ticket tie tier till time timedelta timeout timer timestamp timezone tiny title tls tmp tmpfs to
todo together token tokenize tokenizer told toml too took tool toolchain top topic toplevel topmost
torch total touch towards trace traceback track tracker tracking traditional trailing train training
transaction transfer transform transformation transformer transient transition translate translation
transport traversal traverse treat treatment tree trial trick tricky trigger trim trip triple
trivial trouble true truncate truncation trust truth try ts tty tuple turn tutorial tweet twice two
txt type typical udp uid unable unary unauthenticated unauthorized unavailable unbalanced unbound
uncaught unchanged unclear unclosed uncommitted unconditional undeclared undefined under underlying
underscore understand understood undo undocumented unescaped unexpected unfinished unfortunate
unhandled unhashable unicode uniform uninitialized uninstall union unique unit unittest universal
unix unknown unless unlike unlimited unlink unlock unmatched unmerged unmet unnamed unnecessary
unneeded unpack unparsed unpickling unprocessable unquoted unreachable unrecognized unrelated
unreliable unresolved unsafe unsatisfied unset unsigned unspecified unsuccessful unsupported
unterminated until untouched untracked unusable unused unwrap unwrapped unzip up update upgrade
upload upon upper uppercase upstream uri url urllib us usable usage use useful useless user username
usr usual utf util utility uuid vacuum val valid validate validation validity value var varargs
variable variance variant various vary ve vector vendored venv verbatim verbose verbosity
verification verify versa version vertical very via vice video view viewport violate violation
virtual visible visit volume vs wait walk wallet want warn was wasn waste watch way we weak weakref
web webhook website week weight weird well went were weren wget what whatever wheel when whenever
where whereas whether which while whitespace who whole whose why wide wider width wiki wildcard will
window wins wipe wish with withdraw withdrawal within without won word work workaround worker
workflow workspace world worse worst worth would wouldn wrap wrapped wrapper wrapping writable write
writer written wrong wrote xargs xml yaml yarn year yes yet yield you your zero zip zipfile zone
"""

# Wording that can also tell of a person's health, money, family, identity or conduct. A subject's
# run shows these to others only on evidence, like a word that is not listed at all.
PERSONAL = """
abandon accidental age alive attacks bail birth broke child children consent credit critical dead
debit decline dependent deposit disable eligible employee expecting family foreign fraud gender
health healthy illegal inactive ineligible insurance insufficient kill lost minor native negative
old older orphan outstanding overdraft overdue party patient payroll period positive prohibit race
recover salary sane sanity sensitive single straight suspend terminal terminate transition treatment
trial violate violation weak weight
"""

# Common names of people, and names that are also words. The masking does not rest on this list,
# since an unknown word is masked anyway: it guards the places where wording or code is trusted.
NAMES = """
aaron abdul adam adams ahmed aisha alan albert alex alexander ali alice allen amanda amelia amy ana
anderson andrea andrew angela anita ann anna anne anthony antonio arjun arthur ashley ava baker
banks barbara ben benjamin best betty bill billy bob bond booker brian bridges brown campbell carl
carlos carol carter catherine chance charles charlie charlotte chen chloe chris christopher claire
clark cohen daniel dave david davis deborah diana diego doe donald donna earl edward edwards elena
elizabeth ella emily emma eric ethan eva evans eve fatima fernandez francesca frank garcia gary
gates george gomez gonzalez grant gupta hannah hans hardy harris harry hassan helen henry hernandez
hiroshi ian ibrahim isabella ivan jack jackson jacob james jane jason jean jeff jennifer jessica jim
joe john johnson jones jorge jose joseph joshua juan julia julie karen kate kelly kenneth kevin khan
kim king kumar lacy lane laura lee lewis li liam linda lisa little liu long lopez lucas lucy luis
major margaret maria marie mark marks marshal martin martinez mary matthew may mei melissa mia
michael michelle mike miles miller mitchell mohamed mohammed moore muhammad muller murphy nancy
nelson nguyen nicole noah oliver olivia omar page pat patel patricia patrick paul pedro penny perez
peter pierre power powers price priya rachel rahul raj rebecca richard robert roberts robinson
rodriguez rose rossi rowe ruby ruth ryan sam samuel sanchez sandra santos sara sarah sato schmidt
scott sharma sharp short silva singh small smith sofia sophia star stephen steve steven strange
strong sun susan tanaka taylor thomas thompson tim tom victor walker wang waters wei wells will
william williams wilson wright wu yang young yuki zhang
"""
