package detect

import "slices"

// judge is pure.
func (s *sighting) judge() Result {
	r := Result{Targets: []string{}, Evidence: s.evidence}
	s.judgeAWS(&r)
	r.offer(s.has(azureNodes), "azure")
	r.offer(s.has(gceNodes), "gce-l4")
	if s.has(gceNodes) && s.has(gkeNodes) {
		r.Targets = append(r.Targets, "gce-ingress", "gce-gateway")
	}
	r.offer((s.has(hetznerNodes) || s.has(hetznerManager)) && !s.has(hetznerBalancersOff), "hetzner")
	r.offer(s.has(portable) || len(r.usual) == 0 && s.has(otherNodes), "generic")
	if s.nodes == 0 && slices.Equal(r.usual, []string{"generic"}) {
		r.usual = nil // A cloud's controller, which only the nodes would show, may run beside it.
	}

	// A cloud is ruled out only by nodes that were read, and by a better answer.
	for _, cloud := range []struct {
		name  string
		signs []sign
	}{
		{"aws", []sign{awsNodes, awsController, autoMode}},
		{"azure", []sign{azureNodes}},
		{"gce", []sign{gceNodes}},
		{"hetzner", []sign{hetznerNodes, hetznerManager}},
	} {
		if s.nodes > 0 && len(r.usual) > 0 && !slices.ContainsFunc(cloud.signs, s.has) {
			r.ruledOut = append(r.ruledOut, cloud.name)
		}
	}
	if s.has(hetznerBalancersOff) && len(r.usual) > 0 {
		r.ruledOut = append(r.ruledOut, "hetzner")
	}
	return r
}

// offer adds the targets of one controller, if it is there. The first is its usual one.
func (r *Result) offer(there bool, targets ...string) {
	if there {
		r.Targets, r.usual = append(r.Targets, targets...), append(r.usual, targets[0])
	}
}

func (s *sighting) judgeAWS(r *Result) {
	r.offer(s.has(autoMode), "aws-auto-mode")
	// Node ports work with any network plugin; pods as targets need addresses of the VPC.
	r.offer(s.has(awsController) && s.has(vpcPods), "aws-nlb-ip", "aws-nlb-instance", "aws-alb")
	r.offer(s.has(awsController) && !s.has(vpcPods), "aws-nlb-instance", "aws-nlb-ip", "aws-alb")
	if !s.has(awsNodes) {
		return
	}
	if len(r.usual) > 0 { // The cloud controller manager still serves what it made.
		r.Targets = append(r.Targets, "aws-legacy-nlb", "aws-classic")
		return
	}
	unseen := s.blind && !s.groupsRead // The controller may run, and nothing would show it.
	r.offer(unseen, "aws-nlb-instance", "aws-nlb-ip", "aws-alb")
	r.offer(true, "aws-legacy-nlb", "aws-classic")
	if !unseen && !s.has(awsControllerAPI) {
		r.Evidence = append(r.Evidence, "the AWS Load Balancer Controller is not installed")
		r.ruledOut = append(r.ruledOut, "aws-nlb-ip", "aws-nlb-instance", "aws-alb")
	}
}
