#compdef stallblame stallblame-exec

if [[ $service == stallblame-exec ]]; then
  _arguments -S '(- *)--help[print help]' '(- *)--version[print the version]' '*::program:_normal'
  return
fi

local -a commands owners cover show specs rules
commands=(
  'run:record a program and its children, then report'
  'report:report on a recording, finished or live'
  'gather:report on a job whose hosts recorded to their own disks'
  'diff:say what changed between two runs'
  'check:fail on a finding, a budget or a new blocking call'
  'top:show what a running job waits for'
  'doctor:check that this machine, and a program, can be recorded'
)
owners=(
  '*--own=[count code under this path as yours]:path:_files'
  '*--skip=[count code under this path as a library]:path:_files'
  '--step=[the NVTX range or FILE\:LINE that begins each step]:step:'
)
cover=(
  '--range=[only calls inside this NVTX range]:range:'
  '--from=[only calls after this time]:time:'
  '--to=[only calls before this time]:time:'
  '--last=[only the last part of the recording]:time:'
  '--job=[which job of a reused folder]:job:(last all)'
  '--source=[ignore the times that CUPTI recorded]:source:(marks)'
  $owners
)
show=(
  '--all[every stall and cause]'
  '--group-by=[roll causes up]:grouping:(line kernel range)'
  '--kernels[GPU time by kernel, line, module and operator]'
  '--threads[totals for each thread]'
  '--stacks[whole stacks of the calls and launches]'
)

local program=$words[1] command=run
if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
  _describe command commands || _files
  return
elif (( ${commands[(I)${(b)words[2]}:*]} )); then
  command=$words[2]
  shift words
  (( CURRENT-- ))
else
  specs=('(- *)--version[print the version]')
fi

case $command in
run)
  specs+=(
    '(-o --output)'{-o+,--output=}'[record into this folder]:folder:_files -/'
    '--cupti[also record the times of CUPTI]'
    '--max-size=[disk for each process]:size:'
    '--hang-after=[say where the program stands after so long]:seconds:'
    '--metrics=[keep this file fresh for Prometheus]:file:_files'
    $cover $show
    '(-)1:program:_command_names -e'
    '*::argument:_normal'
  )
  ;;
report)
  specs+=(
    '--format=[the kind of report]:format:(text json html perfetto folded openmetrics)'
    '--fold-by=[whose stack the folded format uses]:stack:(wait launch idle)'
    '--schema[print the JSON Schema of the JSON report]'
    '(-o --output)'{-o+,--output=}'[write to this file]:file:_files'
    $cover $show
    '*:recording:_files'
  )
  ;;
gather)
  specs+=(
    '--format=[the kind of report]:format:(text json html openmetrics)'
    '--timeout=[how long the hosts may take to answer]:seconds:'
    '(-o --output)'{-o+,--output=}'[write to this file]:file:_files'
    $cover $show
    '*:recording:_files'
  )
  ;;
diff)
  specs+=(
    '--format=[the kind of report]:format:(text json)'
    '--all[every call site, changed or not]'
    $cover
    '1:run before:_files'
    '2:run after:_files'
  )
  ;;
check)
  rules=($(_call_program rules $program check --help | sed -n '/^Rules:/,/^$/{/^ /p}'))
  specs+=(
    "*--forbid=[fail on a finding of these rules]:rule:_values -s , rule $rules"
    '--budget=[fail on more stalled time in all]:time or share:'
    '--idle-budget=[fail on more idle time of the GPU]:time or share:'
    '--max-stall=[fail on more stalled time at one site]:time or share:'
    '--median-step=[fail on a longer median step]:time:'
    '--p99-step=[fail on a longer 99th percentile of the steps]:time:'
    '--baseline=[fail on a blocking call that this report lacks]:report:_files'
    '*--allow=[pass the places in this file]:file:_files'
    '--allow-incomplete[accept a killed or running process]'
    $cover
    '*:recording:_files'
  )
  ;;
top)
  specs+=(
    '--interval=[time between refreshes]:seconds:'
    '--once[print one view]'
    '--metrics=[keep this file fresh for Prometheus]:file:_files'
    '--last=[how far back the stalls go]:time:'
    $owners
    '1:recording:_files -/'
  )
  ;;
doctor)
  specs+=(
    '(-o --output)'{-o+,--output=}'[check this folder]:folder:_files -/'
    '--timeout=[how long the driver may take to start]:seconds:'
    '1:program:_command_names -e'
  )
  ;;
esac
_arguments -S '(- *)'{-h,--help}'[print the options and examples]' $specs
